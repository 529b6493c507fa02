#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/packed_inputs.h"
#include "engine/step_inputs.h"
#include "models/config.h"
#include "models/layer_devices.h"
#include "models/model.h"
#include "treadle/program.h"

namespace treadle {

enum class Execution : std::uint8_t { fused, unfused, eager };

/// Is shown each program once it is compiled, with a title that says which steps it serves.
using PlanObserver = std::function<void(const std::string& title, const Program& program)>;

/// Runs steps through a model, and owns the layers' state.
///
/// The model is traced once for each bucket of tokens and of wanted rows, when that is first met. All else about a step
/// is data, so a step in a known bucket allocates and compiles nothing. So is an encoder for each bucket of a source's
/// length: it takes a source whole, just before the first step of its decoder.
class Runner {
 public:
  Runner(std::shared_ptr<const Model> model, const ModelConfig& config, const SchedulerLimits& limits, DType kv_type,
         Execution execution, const LayerDevices& devices, PlanObserver observer);

  /// Returns the rows of logits that the step gave. They last until the next.
  std::span<const LogitRow> run(std::span<const Slice> step);

  /// Copies a row of the last step's logits to the host.
  void read_logits(std::int64_t row, std::span<float> logits) const;

  void copy_slot(PageId from, PageId to);

  /// One entry for each layer, on that layer's device.
  std::span<const LayerCache> cache() const { return cache_; }

 private:
  struct Plan {
    Tensor logits;
    Program program;
  };

  Tensor forward(const Bucket& bucket) const;
  Plan& plan_for(const Bucket& exact);

  void encode(const Sequence& sequence);
  /// Runs the staged source through the encoder, and into each layer's pages.
  void store_source(std::int64_t tokens);

  Program compile(const std::string& title, const std::function<std::vector<Tensor>()>& function) const;

  std::shared_ptr<const Model> model_;
  std::vector<LayerState> states_;
  std::int64_t context_;
  std::int64_t chunk_;
  Execution execution_;
  CompileOptions compile_options_;
  PlanObserver observer_;
  std::vector<LayerCache> cache_;
  StepInputs inputs_;
  /// Has a row for each token of the largest step. In host memory, that takes up room only once a step wants it.
  Tensor logits_;
  std::map<Bucket, Plan> plans_;

  /// Only for an encoder-decoder.
  std::optional<PackedInputs> source_inputs_;
  std::map<std::int64_t, Program> source_plans_;
};

}  // namespace treadle
