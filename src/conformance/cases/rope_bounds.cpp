#include "conformance/cases/rope_bounds.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "conformance/elements.h"

namespace treadle::conformance {
namespace {

/// Which of the table's rows of cosines and sines, in row-major order, a head of `x` takes.
std::int64_t turn_of(std::int64_t head, const Shape& x, const Shape& table) {
  const bool shared = table.rank() <= x.rank();
  std::int64_t rest = shared ? head / x[-2] : head;
  std::int64_t turn = 0;
  std::int64_t stride = 1;
  for (int axis = -3; axis >= -table.rank(); --axis) {
    const std::int64_t size = x[shared ? axis : axis + 1];
    turn += rest % size % table[axis] * stride;
    stride *= table[axis];
    rest /= size;
  }
  return turn;
}

}  // namespace

// Frequencies are doubles so that the angle keeps its precision at any position; only its sine and cosine are rounded.
Bounded rope_table(const Bounded& positions, const std::vector<double>& frequencies, float magnitude,
                   const RopeSections& sections) {
  const Tensor result = rope_table(positions.value, frequencies, magnitude, sections);
  return rounded(result, std::vector<double>(result.count(), 4 * kRoundoff * std::abs(magnitude)));
}

// A channel is the sum of two rounded products. One that passes through is exact.
Bounded rope(const Bounded& x, const Bounded& table, RopePairing pairing) {
  const Tensor result = rope(x.value, table.value, pairing);
  const std::vector<double> values = values_of(x.value);
  const std::vector<double> turns = values_of(table.value);
  const std::int64_t pairs = table.value.size(-1);
  const std::int64_t width = result.size(-1);
  const auto term = [&](std::int64_t channel, std::int64_t turn) {
    const double size = std::abs(values[channel]);
    return (x.error[channel] + 2 * kRoundoff * size) * std::abs(turns[turn]) + size * table.error[turn];
  };

  std::vector<double> error(values.size());
  for (std::int64_t head = 0; head * width < std::ssize(values); ++head) {
    const std::int64_t cosines = turn_of(head, result.shape(), table.value.shape()) * 2 * pairs;
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const std::int64_t first = head * width + (pairing == RopePairing::half ? pair : 2 * pair);
      const std::int64_t second = first + (pairing == RopePairing::half ? pairs : 1);
      error[first] = term(first, cosines + pair) + term(second, cosines + pairs + pair);
      error[second] = term(second, cosines + pair) + term(first, cosines + pairs + pair);
    }
  }
  Bounded bounded = rounded(result, std::move(error));
  for (std::int64_t start = 0; start < std::ssize(values); start += width) {
    std::copy_n(x.error.begin() + start + 2 * pairs, width - 2 * pairs, bounded.error.begin() + start + 2 * pairs);
  }
  return bounded;
}

}  // namespace treadle::conformance
