#pragma once

// For the tests that run once for each folder of fixtures.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

namespace treadle::test {

/// The largest difference, or NaN if any is.
inline float distance(std::span<const float> values, std::span<const float> expected) {
  if (values.size() != expected.size()) return INFINITY;
  float largest = 0;
  for (std::size_t i = 0; i < values.size() && !std::isnan(largest); ++i) {
    largest = std::max(std::abs(values[i] - expected[i]), largest);
  }
  return largest;
}

inline std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace treadle::test
