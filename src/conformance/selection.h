#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "conformance/case.h"

namespace treadle::conformance {

struct Selection {
  /// Op names and whole labels of cases, separated by commas. Empty takes every op.
  std::string ops;
  /// Null takes all parameters.
  std::function<bool(std::string_view)> accepts_params;
  /// Takes every Nth of each op's cases that are left, starting with the first.
  int sample = 1;
};

/// Throws ValueError if an entry of `ops` matches no case, naming the nearest op, or if no case is left.
Cases select(Cases cases, const Selection& selection);

}  // namespace treadle::conformance
