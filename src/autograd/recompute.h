#pragma once

// Activation checkpointing: Chen et al., "Training Deep Nets with Sublinear Memory Cost".

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "core/recorder.h"

namespace treadle {

/// Ends a segment of each live Tape. Its sweep computes a segment's own values again when it gets there, so a compiled
/// program keeps only those that later segments read. The gradients have the same bits. Outside a compiled function
/// it saves nothing, since a tape holds all that it has seen.
inline void end_tape_segment() { Recorder::cut(); }

/// The second copies of the values of the segment that a sweep is in. The last segment needs none. Nor does a value
/// that was written in place, or that was made from one which has changed since: those are kept.
class Recomputed {
 public:
  explicit Recomputed(std::span<const Record> records);

  /// Is given the records that are left, before the last of them is passed.
  void reach(std::span<const Record> records);

  /// The record with its operands' copies, where they have any.
  Record substituted(Record record) const;

 private:
  void repeat(const Record& record);

  std::int64_t segment_ = 0;
  /// The ids of the buffers that a segment takes from an earlier one.
  std::unordered_set<std::uint64_t> passed_on_;
  /// By the id of the original.
  std::unordered_map<std::uint64_t, std::shared_ptr<Buffer>> copies_;
};

}  // namespace treadle
