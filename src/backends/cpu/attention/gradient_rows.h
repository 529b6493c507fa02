#pragma once

#include <array>
#include <optional>

#include "backends/cpu/attention/scorer.h"

namespace treadle::cpu_backend::tiled {

/// The dense f32 results of the backward op, by role.
class GradientRows {
 public:
  GradientRows(const Context& context, const Scorer& scorer, const NodeSpec& spec, ScratchPlan& scratch);

  bool wants(int role) const { return wanted_.has(role); }

  /// Sets all to zero.
  void clear(const Launch& launch) const;

  /// Reads the sums so far, which are known to be zeros if this `is_first`. Like write(), does nothing for a role that
  /// is not wanted.
  void resume(const Site& site, int role, const HeadRun& rows, bool is_first, AttentionTile out) const;
  void write(const Site& site, int role, const HeadRun& rows, AttentionTile in) const;

  /// Passes the gradients of a panel of scores, [keys][panel], on to the terms that were added to them.
  void add_to_terms(const Site& site, const HeadRun& rows, Keys keys, AttentionTile of_scores) const;

 private:
  std::byte* address(const Launch& launch, int role) const { return launch.outputs[wanted_.index(role)].host(); }

  /// Null if the role is not wanted.
  float* row_of(const Site& site, int role, std::int64_t token, std::int64_t head) const;

  Context context_;
  const Scorer& scorer_;
  Roles wanted_;
  std::array<std::optional<HeadRows>, Roles::kKeyMask> results_;
  std::array<std::int64_t, Roles::kKeyMask> counts_{};
  TilePart by_row_;
};

}  // namespace treadle::cpu_backend::tiled
