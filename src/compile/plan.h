#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/device.h"
#include "core/graph.h"

namespace treadle {

/// Numbers the memory that a graph is given when it runs: the inputs, the outputs, then the buffers that the traced
/// function captured, in order of first use. A plan knows them only by number, so equal graphs can share it.
class Slots {
 public:
  explicit Slots(const Graph& graph);

  /// Nothing for an intermediate value.
  std::optional<std::size_t> find(const Tensor& tensor) const;

  std::size_t size() const { return numbers_.size(); }

  /// Each as the bytes of its whole buffer.
  const std::vector<Tensor>& captured() const { return captured_; }

 private:
  bool add(const Tensor& tensor);

  std::unordered_map<const Buffer*, std::size_t> numbers_;
  std::vector<Tensor> captured_;
};

/// So many bytes into a slot.
struct Place {
  std::size_t slot = 0;
  std::int64_t offset = 0;
};

/// A graph's live nodes after fusion, placement, choice of kernels and memory planning. Immutable.
struct Plan {
  struct Step {
    NodeSpec spec;
    Device* device = nullptr;
    /// The device that a transfer reads. Null for any other step, which has a kernel instead.
    Device* source = nullptr;
    std::shared_ptr<const Kernel> kernel;
    /// The inputs, then the outputs.
    std::vector<Place> operands;
    std::optional<Place> live_rows;
    Place scratch;
    /// Why it is not on the device of its operands. Empty if it is.
    std::string reason;
    /// The steps that last wrote what it reads.
    std::vector<std::size_t> producers;
  };

  /// The intermediate values and the scratch of one device.
  struct Workspace {
    std::size_t slot;
    Device* device;
    std::int64_t bytes = 0;
  };

  /// The copy on the fallback device of a packed weight that the function captured.
  struct MovedWeight {
    std::size_t slot;
    Place original;
    Layout layout;
    Device* home;
  };

  std::vector<Step> steps;
  std::vector<Workspace> workspaces;
  std::vector<MovedWeight> moved_weights;
  /// The graph's own, and then those of the moved weights and the workspaces.
  std::size_t slots = 0;
  /// Those of the graph's own slots that a run writes to.
  std::vector<std::size_t> written_slots;
};

/// The plan for a graph, from a bounded cache whose key is derived from the whole graph. See place() for `fallback`.
std::shared_ptr<const Plan> plan_for(const Graph& graph, const Slots& slots, bool fused, Device* fallback);

}  // namespace treadle
