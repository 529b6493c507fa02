#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/scheduler.h"
#include "nn/batch.h"

namespace treadle {

/// Says whose a row of logits is: they predict the token after `position`.
struct LogitRow {
  const Sequence* sequence = nullptr;
  std::int64_t position = 0;
};

/// The shape of a step.
struct Bucket {
  std::int64_t tokens = 0;
  std::int64_t rows = 0;
  bool wants_all = false;

  auto operator<=>(const Bucket&) const = default;
};

/// The data of the step at hand, with a copy on each device.
class StepInputs {
 public:
  /// A device may be given more than once.
  StepInputs(const SchedulerLimits& limits, std::span<Device* const> devices);

  /// Uploads a step, and returns its exact shape. Allocates nothing.
  Bucket stage(std::span<const Slice> step);

  /// The rows of logits that it wants.
  std::span<const LogitRow> rows() const { return rows_; }

  /// Serves every step that fits the bucket. `cache` has an entry for each layer.
  Batch batch(const Bucket& bucket, std::span<const KvPages> cache) const;

 private:
  /// All are i32.
  enum Input : std::uint8_t {
    kTokens,
    kPositions,
    kSequences,
    kTokenCount,
    kWantedIndices,
    kWantedPositions,
    kWantedSequences,
    kWantedCount,
    kPageTable,
  };
  using Copy = std::array<Tensor, kPageTable + 1>;

  /// Null if there is none.
  const Copy* copy_on(const Device& device) const;

  std::array<std::vector<std::int32_t>, kPageTable> staged_;
  std::vector<Copy> copies_;
  std::vector<LogitRow> rows_;
};

}  // namespace treadle
