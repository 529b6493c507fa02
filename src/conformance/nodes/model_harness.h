#pragma once

// The harness on the nodes of a model, of which this layer knows only how to have it loaded and stepped.

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conformance/harness.h"

namespace treadle::conformance {

/// Each with its name. They are run in order, any number of times over.
using Steps = std::vector<std::pair<std::string, std::function<void()>>>;

struct ModelRun {
  /// Loads the model onto `device`, with `fallback` for the nodes that it refuses.
  std::function<Steps(Device& device, Device& fallback)> load;
  /// Supplies the inputs of a test, and is the fallback.
  Device* cpu = nullptr;
  /// Runs all of it again.
  std::string repeat_command;
  /// A test takes every Nth of equal nodes, starting with the first.
  int sample = 1;
};

/// Runs the model on the CPU, in the nodes that `device` would be given. Each of those is run on `device` as well, from
/// the CPU's inputs, and checked. It stops at the first that fails. `options.repeat_command` takes a node's case.
Summary test_model(const ModelRun& model, Device& device, const RunOptions& options);

/// Runs the model on `device` one launch at a time, and reports its nodes by time, with those that fell back.
void profile_model(const ModelRun& model, Device& device, const RunOptions& options);

/// Tests or times the one node that a case of those reports describes. Throws what draw_call() does.
Summary run_node_case(std::string_view text, Device& device, const RunOptions& options);

}  // namespace treadle::conformance
