#include "engine/pooling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace treadle {

void append_pooled(Pooling pooling, std::span<const float> states, std::int64_t width, std::int64_t first,
                   std::vector<float>& out) {
  const std::int64_t tokens = std::ssize(states) / width;
  const auto row = [&](std::int64_t token) { return states.subspan(token * width, width); };
  out.resize(out.size() + width);
  const std::span<float> result = std::span(out).last(width);
  if (first >= tokens) return;

  if (pooling == Pooling::cls || pooling == Pooling::last || pooling == Pooling::max) {
    std::ranges::copy(row(pooling == Pooling::last ? tokens - 1 : first), result.begin());
    for (std::int64_t token = first + 1; token < tokens && pooling == Pooling::max; ++token) {
      std::ranges::transform(result, row(token), result.begin(), [](float a, float b) { return std::max(a, b); });
    }
    return;
  }

  std::vector<double> sums(width);
  double total = 0;
  for (std::int64_t token = first; token < tokens; ++token) {
    const double weight = pooling == Pooling::weighted_mean ? static_cast<double>(token + 1) : 1;
    std::ranges::transform(sums, row(token), sums.begin(), [&](double sum, float x) { return sum + weight * x; });
    total += weight;
  }
  const double divisor = pooling == Pooling::sum_over_root ? std::sqrt(total) : total;
  std::ranges::transform(sums, result.begin(), [&](double sum) { return static_cast<float>(sum / divisor); });
}

std::vector<float> unit_rows(const std::vector<float>& rows, std::int64_t width) {
  return to_floats(l2_norm(from_values(rows, {std::ssize(rows) / width, width}), 1e-12F));
}

std::vector<std::size_t> best_first(std::span<const std::vector<float>> scores) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) { return scores[a].front() > scores[b].front(); });
  return order;
}

}  // namespace treadle
