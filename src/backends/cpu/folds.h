#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backends/cpu/isa/reduce.h"

namespace treadle::cpu_backend {

/// The value that a fold leaves out.
template <class Value>
constexpr Value neutral_of(Fold fold) {
  using Limits = std::numeric_limits<Value>;
  if (fold == Fold::sum) return 0;
  if (fold == Fold::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return Limits::has_infinity ? -Limits::infinity() : Limits::min();
}

/// Sums of floats are merged in f64, and those of integers wrap around.
constexpr double plus(double a, float b) { return a + b; }
constexpr std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

/// Integers fold exactly in any order, so plain loops serve.
inline constexpr FoldLoops<std::int64_t> kIntegerFolds{
    .fold =
        [](Fold fold, const std::int64_t* x, std::int64_t count) {
          if (fold != Fold::sum)
            return *(fold == Fold::max ? std::max_element(x, x + count) : std::min_element(x, x + count));
          std::int64_t total = 0;
          for (std::int64_t i = 0; i < count; ++i) total = plus(total, x[i]);
          return total;
        },
    .fold_each =
        [](Fold fold, std::int64_t* totals, const std::int64_t* x, std::int64_t count) {
          for (std::int64_t i = 0; i < count; ++i) {
            totals[i] = fold == Fold::sum   ? plus(totals[i], x[i])
                        : fold == Fold::max ? std::max(totals[i], x[i])
                                            : std::min(totals[i], x[i]);
          }
        },
    .find = [](const std::int64_t* x, std::int64_t extreme, std::int64_t count) -> std::int64_t {
      return std::find(x, x + count, extreme) - x;
    },
    .mark =
        [](const std::int64_t* x, const std::int64_t* extremes, std::int64_t place, std::int64_t* places,
           std::int64_t count) {
          for (std::int64_t i = 0; i < count; ++i) places[i] = x[i] == extremes[i] ? place : places[i];
        },
};

}  // namespace treadle::cpu_backend
