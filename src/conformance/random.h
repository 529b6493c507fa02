#pragma once

#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>
#include <vector>

namespace treadle::conformance {

/// SplitMix64, with distributions of our own: unlike those of <random>, they give the same values with every library.
class Random {
 public:
  /// Each `stream` of a seed has a sequence of its own.
  explicit Random(std::uint64_t seed, std::string_view stream = {}) : state_(seed) {
    for (const char letter : stream) state_ = bits() + static_cast<unsigned char>(letter);
  }

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31U);
  }

  /// From `low` to `high`, both included.
  std::int64_t integer(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool one_in(std::int64_t chances) { return integer(1, chances) == 1; }

  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53; }

  /// A bell with mean 0 and variance 1 that ends at 3.5: the sum of four uniform draws.
  double bell() {
    const std::uint64_t word = bits();
    const std::uint64_t sum = (word & 0xffffU) + (word >> 16U & 0xffffU) + (word >> 32U & 0xffffU) + (word >> 48U);
    return (static_cast<double>(sum) / 0xffff - 2) * std::numbers::sqrt3;
  }

  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t size = items.size(); size > 1; --size) std::swap(items[size - 1], items[bits() % size]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace treadle::conformance
