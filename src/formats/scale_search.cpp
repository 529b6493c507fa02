#include "formats/scale_search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/half.h"

namespace treadle {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr Fit kNoFit{{}, kInfinity};

float distance_of_start(const Search& search, int start) {
  return search.inner +
         ((search.outer - search.inner) * static_cast<float>(start) / static_cast<float>(search.starts - 1));
}

/// The winner is unpredictable, and a branch on it would keep the processor from working on the next candidates.
void keep_better(Fit& best, const Fit& other) {
  const std::array lines{best.line, other.line};
  best = {lines[other.error < best.error ? 1 : 0], std::min(best.error, other.error)};
}

/// Rounds away from zero, so that the largest multiple still reaches the largest group, however coarse f16 is there.
std::uint16_t covering_f16(float value) {
  const std::uint16_t nearest = f32_to_f16(value);
  return std::abs(f16_to_f32(nearest)) < std::abs(value) ? nearest + 1 : nearest;
}

struct Interval {
  int first;
  int last;
};

/// The allowed integers within `reach` of the one nearest to value / unit.
Interval multiples_near(float value, float unit, int reach, Interval allowed) {
  const float ratio = unit == 0 ? 0 : value / unit;
  const float clamped = std::clamp(ratio, static_cast<float>(allowed.first), static_cast<float>(allowed.last));
  const int nearest = static_cast<int>(std::rint(clamped));
  return {std::max(nearest - reach, allowed.first), std::min(nearest + reach, allowed.last)};
}

/// Finds each group's line on its own, sizes the two f16 numbers for the largest, and then tries the integers around
/// each line. The nearest are often not the best, because the weights round differently under each.
template <class FindLine>
SuperBlock search_super_block(const float* values, std::size_t group_size, Interval scales, Interval mins,
                              const Search& search, FindLine find_line) {
  const std::size_t group_count = SuperBlock::kSize / group_size;
  const auto group_at = [&](std::size_t g) {
    return Group({values + (g * group_size), group_size}, search.levels, search.emphasis);
  };

  std::array<Line, 16> lines{};
  Line largest;
  for (std::size_t g = 0; g < group_count; ++g) {
    lines[g] = find_line(group_at(g));
    if (std::isnan(lines[g].scale)) return {.scale = f32_to_f16(kNan)};
    if (std::abs(lines[g].scale) > std::abs(largest.scale)) largest.scale = lines[g].scale;
    largest.offset = std::min(largest.offset, lines[g].offset);
  }

  SuperBlock block{
      .scale = covering_f16(largest.scale / static_cast<float>(scales.first < 0 ? scales.first : scales.last)),
      .min_scale = covering_f16(std::abs(largest.offset) / static_cast<float>(std::max(mins.last, 1)))};
  const Line unit{f16_to_f32(block.scale), -f16_to_f32(block.min_scale)};
  if (std::isinf(unit.scale) || std::isinf(unit.offset)) return {.scale = f32_to_f16(kNan)};

  for (std::size_t g = 0; g < group_count; ++g) {
    const Group group = group_at(g);
    const Interval near_scales = multiples_near(lines[g].scale, unit.scale, 1, scales);
    const Interval near_mins = multiples_near(lines[g].offset, unit.offset, 1, mins);
    Fit best = kNoFit;
    for (int scale = near_scales.first; scale <= near_scales.last; ++scale) {
      for (int min = near_mins.first; min <= near_mins.last; ++min) {
        const Line line{unit.scale * static_cast<float>(scale), unit.offset * static_cast<float>(min)};
        if (const float error = group.error(line); error < best.error) {
          best = {line, error};
          block.group_scales[g] = scale;
          block.group_mins[g] = min;
        }
      }
    }
    group.round(best.line, &block.codes[g * group_size]);
  }
  return block;
}

}  // namespace

Line search_scale(const Group& group, const Search& search) {
  if (!group.summary().in_range()) return {kNan};
  const Levels& levels = search.levels;
  const float peak = group.summary().peak();
  Fit best = kNoFit;
  for (int start = 0; start < search.starts; ++start) {
    const float distance = distance_of_start(search, start);
    keep_better(best, group.refit_scale({peak / (levels.lowest - distance)}));
    // Integers reach further below zero and are otherwise symmetric, so only a table gains from its other end.
    if (levels.table != nullptr) keep_better(best, group.refit_scale({peak / (levels.highest + distance)}));
  }
  return group.refit_scale(best.line).line;
}

Line search_line(const Group& group, const Search& search, float max_offset) {
  if (!group.summary().in_range()) return {kNan};
  const float low = std::min(group.summary().low, max_offset);
  const float range = group.summary().high - low;
  Fit best = kNoFit;
  for (int low_start = 0; low_start < search.starts; ++low_start) {
    const float below = distance_of_start(search, low_start);
    for (int high_start = 0; high_start < search.starts; ++high_start) {
      const float scale = range / (below + search.levels.highest + distance_of_start(search, high_start));
      keep_better(best, group.refit_line({scale, low + (below * scale)}, max_offset));
    }
  }
  return group.refit_line(best.line, max_offset).line;
}

SuperBlock search_signed_scales(const float* values, std::size_t group_size, int limit, const Search& search) {
  return search_super_block(values, group_size, {-limit, limit - 1}, {0, 0}, search,
                            [&](const Group& group) { return search_scale(group, search); });
}

SuperBlock search_scales_and_mins(const float* values, std::size_t group_size, int limit, const Search& search) {
  return search_super_block(values, group_size, {0, limit - 1}, {0, limit - 1}, search,
                            [&](const Group& group) { return search_line(group, search, 0); });
}

}  // namespace treadle
