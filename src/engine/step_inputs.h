#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/input_lists.h"
#include "engine/scheduler.h"
#include "nn/cached_batch.h"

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
  /// `layers` has the device of each.
  StepInputs(const SchedulerLimits& limits, std::span<Device* const> layers);

  /// Uploads a step, and returns its exact shape. That takes one upload to each device, and one more for each row of a
  /// page table that has changed. Allocates nothing.
  Bucket stage(std::span<const Slice> step);

  /// The rows of logits that it wants.
  std::span<const LogitRow> rows() const { return rows_; }

  /// Serves every step whose sizes round to the bucket's. `states` and `cache` have an entry for each layer.
  CachedBatch batch(const Bucket& bucket, std::span<const LayerState> states, std::span<const LayerCache> cache) const;

  /// Of a pool that the model uses, other than the slots. Row i serves the step's slice i.
  PageTable& table(Pool pool) { return *tables_[pool]; }

 private:
  /// What is listed of all tokens, and then again of the wanted ones.
  enum RowList : std::uint8_t { kPositions, kSequences, kSourceEnds, kCount, kRowLists };
  enum List : std::uint8_t { kAll = 0, kWanted = kRowLists, kTokens = 2 * kRowLists, kSlots, kWantedIndices, kLists };

  std::int64_t chunk_;
  std::vector<Device*> layers_;
  InputLists lists_;
  ByPool<std::optional<PageTable>> tables_;
  std::vector<LogitRow> rows_;
};

}  // namespace treadle
