#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

/// Sorts the slots of a launch, one for each token and choice, by their experts. All of it lies in scratch.
class Routing {
 public:
  static constexpr std::int64_t kBatchSlots = 192;

  /// At most kBatchSlots slots of one expert.
  struct Batch {
    std::int64_t expert;
    std::span<const std::int64_t> slots;
  };

  Routing(ScratchPlan& scratch, const Layout& ids, const Shape& experts);

  std::int64_t experts() const { return experts_; }
  std::int64_t most_batches() const;

  /// Throws IndexError if an id of input 2 names no expert.
  std::span<const Batch> sort(const Launch& launch) const;

  /// In rising order, once they are sorted.
  std::span<const std::int64_t> slots_of(const Launch& launch, std::int64_t expert) const;

 private:
  Layout ids_;
  std::int64_t experts_;
  ScratchPlan::Part<std::int64_t> bounds_;
  ScratchPlan::Part<std::int64_t> slots_;
  ScratchPlan::Part<Batch> batches_;
};

}  // namespace treadle::cpu_backend
