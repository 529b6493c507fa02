#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formats/group.h"

// The search that the encoders share. Alternating least squares stops at the first local minimum, and there are many,
// so it takes one step from each of several starting lines and follows the best.

namespace treadle {

struct Search {
  Levels levels;
  float emphasis;  ///< See Group.
  /// A start puts an extreme weight at a distance from the last level, counted outwards in the units of the levels.
  /// There are `starts` distances (two or more), evenly spaced from `inner` to `outer`, for each of the ends that are
  /// tried.
  int starts;
  float inner;
  float outer;
};

/// The best line through zero that the search finds. Its scale is NaN if the group is out of range.
Line search_scale(const Group& group, const Search& search);

/// The same for a line with an offset of at most `max_offset`. The lowest level must be 0.
Line search_line(const Group& group, const Search& search, float max_offset);

/// 256 weights whose groups have integer multiples of two f16 numbers as their lines. The line of group g has the scale
/// `scale * group_scales[g]` and the offset `-min_scale * group_mins[g]`.
struct SuperBlock {
  static constexpr std::size_t kSize = 256;
  std::uint16_t scale;  ///< Not finite if the weights do not fit.
  std::uint16_t min_scale;
  std::array<int, 16> group_scales;
  std::array<int, 16> group_mins;
  std::array<std::uint8_t, kSize> codes;

  /// The first `Count` group scales, plus `bias`.
  template <std::size_t Count>
  std::array<std::uint8_t, Count> biased_scales(int bias) const {
    std::array<std::uint8_t, Count> biased{};
    for (std::size_t g = 0; g < Count; ++g) biased[g] = static_cast<std::uint8_t>(group_scales[g] + bias);
    return biased;
  }
};

/// With group scales in [-limit, limit), and no mins.
SuperBlock search_signed_scales(const float* values, std::size_t group_size, int limit, const Search& search);

/// With group scales and mins in [0, limit).
SuperBlock search_scales_and_mins(const float* values, std::size_t group_size, int limit, const Search& search);

}  // namespace treadle
