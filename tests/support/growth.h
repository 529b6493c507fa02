#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <limits>

namespace treadle::test {

/// Sixteen times the size may take four times as long for each item, as caches overflow; a square would take sixteen.
/// `work` is told which try it is, to keep clear of cached plans.
inline void expect_near_linear(int size, const std::function<void(int, int)>& work) {
  const auto processor_time = [&](int items) {
    std::clock_t least = std::numeric_limits<std::clock_t>::max();
    for (int attempt = 0; attempt < 2; ++attempt) {
      const std::clock_t start = std::clock();
      work(items, attempt);
      least = std::min(least, std::clock() - start);
    }
    return least;
  };
  EXPECT_LT(processor_time(16 * size), 4 * 16 * processor_time(size));
}

}  // namespace treadle::test
