#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/levels.h"

// What the encoders measure about a group: the 16 or 32 weights that share one scale.

namespace treadle {

inline constexpr std::size_t kMaxGroupSize = 32;

/// Maps a level to a weight: scale * level + offset.
struct Line {
  float scale = 0;
  float offset = 0;
};

struct Fit {
  Line line;
  float error;
};

struct Summary {
  float low;
  float high;
  float mean_square;  ///< Not finite if any of the weights is not.

  /// The weight of the largest magnitude. Its sign is as good as random, so a branch on it would be slow.
  float peak() const { return std::copysign(std::max(high, -low), high + low); }

  /// False if a weight is NaN, infinite, or far past what any f16 scale reaches. Errors mean nothing then.
  bool in_range() const { return mean_square < 1e24F; }
};

Summary summarize(std::span<const float> values);

/// Writes the code of each weight's nearest point on the line. The codes are valid whatever the line and the weights.
void round_to_codes(std::span<const float> values, const Levels& levels, Line line, std::uint8_t* codes);

/// A group, and how well a line serves it.
///
/// A line's error is the sum of importance * (weight - its nearest point on the line)^2, where importance is
/// 1 + emphasis * weight^2 / mean square. Plain least squares would clip the large weights, which matter most to a
/// model.
class Group {
 public:
  /// `values` must outlive the group.
  Group(std::span<const float> values, const Levels& levels, float emphasis);

  const Summary& summary() const { return summary_; }

  float error(Line line) const;

  /// One step of alternating least squares: rounds the weights under `line`, then finds the best scale for those
  /// levels. The error is that of keeping them, so rounding afresh can only lower it.
  Fit refit_scale(Line line) const;

  /// The same, but finds the best offset too, up to `max_offset`.
  Fit refit_line(Line line, float max_offset) const;

  void round(Line line, std::uint8_t* codes) const { round_to_codes(values_, levels_, line, codes); }

 private:
  /// Calls `visit(importance, level, residual)` on each vector of weights, rounded under `line`.
  template <class Visit>
  void for_each_rounded(Line line, Visit visit) const;

  std::span<const float> values_;
  Levels levels_;
  Summary summary_;
  std::array<float, kMaxGroupSize> importance_;
};

}  // namespace treadle
