#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "formats/lanes.h"

namespace treadle {

/// Rounds to 16 arbitrary 8-bit levels, whose codes are their positions. Two integers meet at a multiple of one half,
/// so cells of that width hold the answers exactly.
class LevelTable {
 public:
  explicit LevelTable(std::span<const std::int8_t, 16> levels) {
    for (std::size_t cell = 0; cell < kCells; ++cell) {
      const auto quarters_to = [&](std::size_t code) {
        return std::abs((4 * (levels[code] + 128)) - static_cast<int>((2 * cell) + 1));
      };
      for (std::uint8_t code = 1; code < 16; ++code) {
        if (quarters_to(code) < quarters_to(codes_[cell])) codes_[cell] = code;
      }
      levels_[cell] = levels[codes_[cell]];
    }
  }

  lanes::Floats level(lanes::Floats x) const { return look_up<lanes::Floats>(levels_, x); }
  lanes::Integers code(lanes::Floats x) const { return look_up<lanes::Integers>(codes_, x); }

 private:
  static constexpr std::size_t kCells = 512;

  template <class Vector, class Cells>
  static Vector look_up(const Cells& cells, lanes::Floats x) {
    const lanes::Integers cell =
        lanes::truncate(lanes::clamp(2 * (x + 128), lanes::splat(0), lanes::splat(kCells - 1)));
    return Vector{cells[cell[0]], cells[cell[1]], cells[cell[2]], cells[cell[3]]};
  }

  std::array<float, kCells> levels_{};
  std::array<std::uint8_t, kCells> codes_{};
};

/// Rounds to consecutive integers, whose codes count from the lowest.
class LevelRange {
 public:
  LevelRange(float lowest, float highest) : lowest_(lanes::splat(lowest)), highest_(lanes::splat(highest)) {}

  lanes::Floats level(lanes::Floats x) const { return lanes::round(lanes::clamp(x, lowest_, highest_)); }
  lanes::Integers code(lanes::Floats x) const { return lanes::truncate(level(x) - lowest_); }

 private:
  lanes::Floats lowest_;
  lanes::Floats highest_;
};

/// What the codes of a format stand for, before scaling.
struct Levels {
  float lowest;
  float highest;
  const LevelTable* table = nullptr;  ///< Without it, every integer between the two ends is a level.

  /// Calls `action` with the table or the range.
  template <class Action>
  void with_rounder(Action action) const {
    if (table != nullptr) {
      action(*table);
    } else {
      action(LevelRange(lowest, highest));
    }
  }
};

}  // namespace treadle
