#include "conformance/differences.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "conformance/elements.h"
#include "conformance/operands.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using Values = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Rounding costs u / size and curvature size^2, which balance near the first of these, the cube root of u. The others
/// serve a function that has many kinks, or is flat beside its value.
constexpr std::array kStepSizes = {0x1p-8, 0x1p-12, 0x1p-4, 0x1p-16, 0x1p-1};

/// The most doubt, as a share of its own change or a typical one, with which an element still takes part.
constexpr double kMostDoubt = 0x1p-9;

/// A step that resolves this share of the elements that move ends the search.
constexpr double kGoodShare = 0.9;

/// The root mean square of the finite values other than zero, or 0 if there are none.
double typical_size(const Values& values) {
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

/// A step is in proportion to its element, so it never crosses zero, where most poles and kinks are; but only up to an
/// element of 1, since a long stride through a sine or a staircase can look smooth. Its factor follows from the
/// element's value, so ties stay ties, and any fair division of a gradient among them is right.
Values direction(const Values& x, const std::vector<bool>& frozen, std::uint64_t salt) {
  const double typical = typical_size(x);
  const double at_zero = typical > 0 ? typical : 1;
  Values steps(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (frozen[i] || !std::isfinite(x[i])) continue;
    Random random(salt ^ std::bit_cast<std::uint64_t>(x[i] + 0.0));
    const double size = random.uniform(0.4, 0.8) * std::min(x[i] == 0 ? at_zero : std::abs(x[i]), 1.0);
    steps[i] = random.one_in(2) ? size : -size;
  }
  return steps;
}

/// A tensor laid out as `x` is, gaps included, that holds `values`.
Tensor with_values(const Tensor& x, const std::vector<float>& values) {
  Tensor result = replica(x, reference());
  const float* next = values.data();
  for_each_run(x.data().layout, [&](std::int64_t offset, std::int64_t bytes) {
    std::memcpy(result.data().address().host() + offset, next, bytes);
    next += bytes / std::int64_t{sizeof(float)};
  });
  return result;
}

/// Something at -2, -1, 1 and 2 steps.
using Stencil = std::array<Values, 4>;
constexpr std::array kMultiples = {-2, -1, 1, 2};

/// The change for one step, exact for polynomials of degree 4.
double slope(const Stencil& at, std::size_t i) { return (8 * (at[2][i] - at[1][i]) - (at[3][i] - at[0][i])) / 12; }

/// The third and fourth differences. Together they exceed what a kink anywhere in the stencil adds to slope(), and they
/// also show the curvature, and the noise of intermediate values.
double roughness(const Stencil& at, double centre, std::size_t i) {
  const double third = (at[2][i] - at[1][i]) / 2 - (at[3][i] - at[0][i]) / 4;
  const double fourth = (at[0][i] - centre) + (at[3][i] - centre) - 4 * ((at[1][i] - centre) + (at[2][i] - centre));
  return std::abs(third) + std::abs(fourth) / 2;
}

struct Trial {
  Differences found;
  /// Of the elements that move, the share that is not left out.
  double resolved = 0;
};

Trial judge(const Stencil& inputs, const Stencil& results, const Values& centre) {
  Differences found{Values(inputs[0].size()), Values(centre.size()), Values(centre.size(), kInfinity)};
  for (std::size_t i = 0; i < found.step.size(); ++i) {
    if (std::isfinite(inputs[0][i])) found.step[i] = slope(inputs, i);
  }
  std::vector<bool> moves(centre.size());
  Values sure_changes;
  for (std::size_t i = 0; i < centre.size(); ++i) {
    if (!std::isfinite(centre[i])) continue;
    moves[i] = std::ranges::any_of(results, [&](const Values& values) { return values[i] != centre[i]; });
    if (!std::isfinite(slope(results, i))) continue;
    found.change[i] = slope(results, i);
    found.doubt[i] =
        roughness(results, centre[i], i) + kRoundoff * std::abs(centre[i]) + std::numeric_limits<float>::min();
    if (found.doubt[i] <= kMostDoubt * std::abs(found.change[i])) sure_changes.push_back(found.change[i]);
  }
  const auto moving = static_cast<double>(std::count(moves.begin(), moves.end(), true));
  found.flat = moving == 0;
  if (found.flat) return {std::move(found)};

  const double typical = typical_size(sure_changes);
  double resolved = 0;
  for (std::size_t i = 0; i < centre.size(); ++i) {
    if (found.doubt[i] > kMostDoubt * std::max(typical, std::abs(found.change[i]))) {
      found.doubt[i] = kInfinity;
    } else if (moves[i]) {
      ++resolved;
    }
  }
  return {std::move(found), resolved / moving};
}

}  // namespace

std::vector<Tensor> f32_results(std::vector<Tensor> results) {
  std::erase_if(results, [](const Tensor& result) { return result.dtype() != DType::f32; });
  return results;
}

Values elements_of(std::span<const Tensor> results) {
  Values all;
  for (const Tensor& result : results) {
    Values values = values_of(result);
    std::fill(values.begin() + live_elements(result), values.end(), std::numeric_limits<double>::quiet_NaN());
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

std::optional<Differences> differences(const TensorFunction& function, const Operands& operands, std::size_t index,
                                       const std::vector<bool>& frozen, const Values& centre, Random& random) {
  const Values x = values_of(operands[index].tensor);
  const Values steps = direction(x, frozen, random.bits());
  Trial best;
  std::optional<Differences> flat;
  for (const double size : kStepSizes) {
    if (flat && size < kStepSizes.front()) continue;
    Stencil inputs;
    Stencil results;
    for (std::size_t point = 0; point < kMultiples.size(); ++point) {
      std::vector<float> moved(x.size());
      for (std::size_t i = 0; i < x.size(); ++i) {
        // A whole number of the element's last places, so that the points are evenly spaced once they are stored.
        const double step = steps[i] == 0 ? 0 : static_cast<float>(x[i] + size * steps[i]) - x[i];
        moved[i] = static_cast<float>(x[i] + kMultiples.at(point) * step);
      }
      Operands stepped = operands;
      stepped[index].tensor = with_values(operands[index].tensor, moved);
      inputs.at(point).assign(moved.begin(), moved.end());
      results.at(point) = elements_of(f32_results(function(place(stepped, reference()))));
    }
    Trial trial = judge(inputs, results, centre);
    if (trial.found.flat && size == kStepSizes.front()) flat = trial.found;
    if (trial.resolved > best.resolved) best = std::move(trial);
    if (best.resolved >= kGoodShare) break;
  }
  if (best.resolved < 0.5) return flat;
  return std::move(best.found);
}

}  // namespace treadle::conformance
