#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/device.h"
#include "core/graph.h"

namespace treadle {

/// Numbers the memory that a graph is given when it runs: the arena, the inputs, the outputs, then the buffers that the
/// traced function captured, in order of first use. A plan knows them only by number, so equal graphs can share it.
class Slots {
 public:
  static constexpr std::size_t kArena = 0;

  explicit Slots(const Graph& graph);

  /// Nothing for an intermediate value.
  std::optional<std::size_t> find(const Tensor& tensor) const;

  std::size_t size() const { return 1 + numbers_.size(); }
  const std::vector<std::shared_ptr<Buffer>>& captured() const { return captured_; }

 private:
  bool add(const Tensor& tensor);

  std::unordered_map<const Buffer*, std::size_t> numbers_;
  std::vector<std::shared_ptr<Buffer>> captured_;
};

/// So many bytes into a slot.
struct Place {
  std::size_t slot = Slots::kArena;
  std::int64_t offset = 0;
};

/// A graph's live nodes after fusion, choice of kernels and memory planning. Immutable.
struct Plan {
  struct Step {
    NodeSpec spec;
    std::shared_ptr<const Kernel> kernel;
    /// The inputs, then the outputs.
    std::vector<Place> operands;
    std::optional<Place> live_rows;
    Place scratch;
  };

  std::vector<Step> steps;
  std::int64_t arena_bytes = 0;
  /// The slots other than the arena that a run writes to.
  std::vector<std::size_t> written_slots;
};

/// The plan for a graph on one device, from a bounded cache whose key is derived from the whole graph.
std::shared_ptr<const Plan> plan_for(const Graph& graph, const Slots& slots, bool fused);

}  // namespace treadle
