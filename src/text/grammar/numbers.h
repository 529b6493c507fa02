#pragma once

#include <algorithm>
#include <limits>

#include "text/grammar/rules.h"

namespace treadle::grammar {

/// Holds every double and every 64-bit integer exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

inline constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

/// The numbers from `low` to `high`, both included.
struct Interval {
  Number low = -kInfinity;
  Number high = kInfinity;

  bool empty() const { return low > high; }
  Interval operator&(const Interval& other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
};

/// The least number that is still above `bound` once it has been written and parsed.
Number just_above(Number bound);

/// A JSON number in the interval, with at most 19 digits before its point and 20 after. It has an exponent, of one or
/// two digits, only if the interval is unbounded.
NodeId number_rule(Rules& rules, Interval interval, bool integers_only);

}  // namespace treadle::grammar
