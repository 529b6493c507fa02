#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace treadle {

/// What the codes of a format stand for, before scaling. Code 0 is the lowest level, and codes ascend.
struct Levels {
  float lowest;
  float highest;
  const std::int8_t* table = nullptr;  ///< 16 levels. Without it, every integer between the two ends is one.
};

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
  float mean_square;  ///< Not finite if any of the values is not.
};

/// The count of `values` is a multiple of 4.
Summary summarize(std::span<const float> values);

/// The 16 or 32 weights that share a line, and how well a line serves them.
///
/// A line's error is the sum of importance * (weight - its nearest point on the line)^2, where importance is
/// 1 + emphasis * weight^2 / mean square. Plain least squares would clip the large weights, which matter most to a
/// model.
class Group {
 public:
  /// `values` must outlive the group.
  Group(std::span<const float> values, const Levels& levels, float emphasis);

  const Levels& levels() const { return levels_; }
  const Summary& summary() const { return summary_; }

  /// The weight of the largest magnitude, with its sign.
  float peak() const { return summary_.high > -summary_.low ? summary_.high : summary_.low; }

  /// False if a weight is NaN, infinite, or far past what any f16 scale reaches. Errors mean nothing then.
  bool in_range() const { return summary_.mean_square < 1e24F; }

  float error(Line line) const;

  /// One step of alternating least squares: rounds the weights under `line`, then finds the best scale for those
  /// levels. The error is that of keeping them, so rounding afresh can only lower it.
  Fit refit_scale(Line line) const;

  /// The same, but finds the best offset too, up to `max_offset`.
  Fit refit_line(Line line, float max_offset) const;

  /// Writes the code of each weight's nearest point. The codes are valid whatever the line and the weights.
  void round(Line line, std::uint8_t* codes) const;

 private:
  static constexpr std::size_t kMaxSize = 32;

  /// Calls `visit(importance, level, residual)` on each vector of weights, rounded under `line`.
  template <class Visit>
  void for_each_rounded(Line line, Visit visit) const;

  std::span<const float> values_;
  Levels levels_;
  Summary summary_;
  std::array<float, kMaxSize> importance_;
};

}  // namespace treadle
