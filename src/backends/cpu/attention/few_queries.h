#pragma once

#include <cstdint>

#include "backends/cpu/attention/scorer.h"

namespace treadle::cpu_backend::tiled {

/// Attention for the sequences whose rows would leave most of a panel empty, as in decoding. Lanes are keys and
/// channels instead. Threads share out segments of the keys, whose results are then merged in order.
class FewQueries {
 public:
  FewQueries(const Context& context, const Scorer& scorer, const Layout& result, ScratchPlan& scratch);

  bool takes(const Sequence& sequence) const { return sequence.queries <= most_queries_; }

  /// Writes both results for the sequences that it takes.
  void launch(const Launch& launch) const;

 private:
  struct Segment {
    std::int64_t sequence;
    std::int64_t first_key;
    /// How many its sequence has, or 0 if this is not the first of them.
    std::int64_t leads;
  };

  AttentionTile partials(const Site& site, std::int64_t segment) const;
  void attend(const Site& site, std::int64_t first_key, AttentionTile partials) const;
  void merge(const Site& site, std::int64_t first_segment, std::int64_t segments) const;

  Context context_;
  const AttentionKernels* kernels_;
  const Scorer& scorer_;
  HeadRows result_;
  std::int64_t most_queries_;
  std::int64_t most_rows_;
  std::int64_t partial_stride_;
  ScratchPlan::Part<Segment> segments_;
  /// [segment][KV head][row]: the weighted values, and at the end of the row the largest score and the total weight.
  ScratchPlan::Part<float> partials_;
  TilePart queries_;
  /// Some keys, and then their values.
  TilePart staged_;
  TilePart scores_;
};

}  // namespace treadle::cpu_backend::tiled
