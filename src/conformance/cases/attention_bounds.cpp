// An error in a score is a relative error in its weight, above and below the line of the softmax. So each result may be
// off by a share of the same sum over the absolute values of its terms.

#include "conformance/cases/attention_bounds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "ops/attention.h"
#include "treadle/autograd.h"

namespace treadle::conformance {
namespace {

using Values = std::vector<double>;

/// A kernel may flush a weight below 2^-126 to zero. No share is below 2^-19, so a weight of this size stands for that.
constexpr double kLeastWeight = 0x1p-107;

Tensor tensor_of(const Values& values, const Shape& shape) {
  return encoded(std::vector<float>(values.begin(), values.end()), shape, DType::f32);
}

/// The absolute values as f32, times `sign`. A bias keeps its -infinity.
Tensor sizes_of(const Tensor& x, double sign = 1) {
  Values values = values_of(x);
  for (double& value : values) value = std::isinf(value) ? value : sign * std::abs(value);
  return tensor_of(values, x.shape());
}

/// The arguments under which each score is the sum of its terms' absolute values.
AttentionArguments sizes_of(AttentionArguments arguments) {
  for (Tensor* x : arguments.places()) {
    if (*x && !is_integer(x->dtype())) *x = sizes_of(*x, x == &arguments.options.slopes ? -1 : 1);
  }
  if (arguments.options.scale) arguments.options.scale = std::abs(*arguments.options.scale);
  arguments.options.soft_cap = 0;
  return arguments;
}

double weight_error(const AttentionArguments& sizes) {
  double largest = 0;
  for (const double score : values_of(ops::attention_scores(sizes.q, sizes.k, sizes.options))) {
    largest = std::max(largest, score);
  }
  const Tensor& relative = sizes.options.relative.queries;
  const auto terms = static_cast<double>(std::max(sizes.q.size(-1), relative ? relative.size(-1) : 0));
  return 2 * kRoundoff * ((terms + 8) * largest + static_cast<double>(sizes.k.size(-3) + 16));
}

Bounded within_share(const Tensor& result, const Tensor& sizes, double share) {
  Values error = values_of(sizes);
  for (double& size : error) size = std::abs(size) * share;
  return rounded(result, std::move(error));
}

/// Sizes that bound the scores' gradients: weight * (its gradient + the weighted mean of those), all taken positive.
Tensor score_gradient_sizes(const AttentionArguments& given, const Tensor& arrived) {
  const Tensor map = attention_map(cast(given.q, DType::f32), given.k, given.options);
  const std::int64_t heads = map.size(-3);
  const std::int64_t queries = map.size(-2);
  const std::int64_t keys = map.size(-1);
  const Values seeds = values_of(arrived);
  const Values values = given.v ? values_of(sizes_of(given.v)) : Values();
  const auto of_weight = [&](std::int64_t row, std::int64_t key) {
    if (!given.v) return seeds[row * keys + key];
    const std::int64_t batch = row / queries / heads;
    const std::int64_t head = row / queries % heads;
    const std::int64_t kv_heads = given.v.size(-2);
    const std::int64_t width = given.v.size(-1);
    const double* seed = seeds.data() + ((batch * queries + row % queries) * heads + head) * width;
    const std::int64_t value = ((batch * keys + key) * kv_heads + head / (heads / kv_heads)) * width;
    return std::inner_product(seed, seed + width, values.data() + value % std::ssize(values), 0.0);
  };
  Values sizes = values_of(map);
  Values own(keys);
  for (std::int64_t row = 0; row * keys < std::ssize(sizes); ++row) {
    double* weights = sizes.data() + row * keys;
    for (std::int64_t key = 0; key < keys; ++key) own[key] = weights[key] > 0 ? of_weight(row, key) : 0;
    const double mean = std::inner_product(own.begin(), own.end(), weights, 0.0);
    for (std::int64_t key = 0; key < keys; ++key) {
      if (weights[key] > 0) weights[key] = (weights[key] + kLeastWeight) * (own[key] + mean);
    }
  }
  return tensor_of(sizes, map.shape());
}

std::vector<Tensor> floats_of(AttentionArguments arguments) {
  std::vector<Tensor> floats;
  for (const Tensor* x : arguments.places()) {
    if (*x && is_float(x->dtype())) floats.push_back(*x);
  }
  return floats;
}

template <class Function>
std::vector<Tensor> pull_back(const std::vector<Tensor>& parameters, const Function& function, const Tensor& seed) {
  Tape tape(parameters);
  const Tensor result = function();
  return tape.gradients({&result, 1}, {&seed, 1});
}

}  // namespace

Bounded bounded_attention(const AttentionArguments& arguments) {
  const AttentionArguments sizes = sizes_of(arguments);
  const AttentionArguments positive{cast(arguments.q, DType::f32), arguments.k, sizes.v, arguments.options};
  return within_share(arguments.call(), positive.call(), weight_error(sizes));
}

std::vector<Bounded> bounded_attention_gradients(AttentionArguments arguments, const Tensor& arrived) {
  const std::vector<Tensor> gradients = pull_back(floats_of(arguments), [&] { return arguments.call(); }, arrived);
  AttentionArguments sizes = sizes_of(arguments);
  const Tensor seed = sizes_of(arrived);
  const Tensor of_scores = score_gradient_sizes(arguments, seed);
  std::vector<Tensor> bounds =
      pull_back(floats_of(sizes), [&] { return ops::attention_scores(sizes.q, sizes.k, sizes.options); }, of_scores);
  if (arguments.v) {
    const Tensor q = cast(arguments.q, DType::f32);
    bounds[2] = pull_back({sizes.v}, [&] { return attention(q, arguments.k, sizes.v, arguments.options); }, seed)[0];
    const Values seeds = values_of(seed);
    bounds[2] = bounds[2] + kLeastWeight * std::accumulate(seeds.begin(), seeds.end(), 0.0);
  }

  // The weights enter once directly, and once through the mean, which a kernel may take from the stored result. A soft
  // cap's derivative follows the score with a slope below 1 / cap.
  const float cap = arguments.options.soft_cap;
  const DType stored = arguments.v ? arguments.q.dtype() : DType::f32;
  const double storing = stored == DType::f32 ? kRoundoff : (stored == DType::f16 ? 0x1p-11 : 0x1p-8);
  const double share = weight_error(sizes) * (2 + (cap != 0 ? 1 / cap : 0)) + storing;
  const std::int64_t keys = of_scores.size(-1);
  const std::int64_t rows = of_scores.count() / std::max<std::int64_t>(keys, 1);

  std::vector<Bounded> results;
  auto bound = bounds.begin();
  for (const Tensor* x : arguments.places()) {
    if (!*x || is_integer(x->dtype())) continue;
    const Tensor& size = *bound++;
    if (!is_float(x->dtype())) continue;
    // Every pair can add to the last row of a table.
    const std::int64_t terms = (x == &arguments.options.relative.table ? rows * keys : rows + keys) + arrived.size(-1);
    results.push_back(
        within_share(gradients[results.size()], size, share + static_cast<double>(terms + 8) * kRoundoff));
  }
  return results;
}

}  // namespace treadle::conformance
