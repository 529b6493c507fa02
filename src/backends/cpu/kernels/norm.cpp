#include "backends/cpu/isa/norm.h"

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

using ops::NormKind;

constexpr std::int64_t kChains = 4;
constexpr std::int64_t kStep = kChains * kLanes;
constexpr float kInfinity = __builtin_inff();

/// Combines term(at, count) of each vector's worth of [first, end), in chains that hide the latency.
template <class Combine, class Term>
TREADLE_INLINE float combine_terms(std::int64_t first, std::int64_t end, float neutral, Combine combine, Term term) {
  F32 chains[kChains] = {splat(neutral), splat(neutral), splat(neutral), splat(neutral)};
  std::int64_t at = first;
  for (; at + kStep <= end; at += kStep) {
    TREADLE_UNROLL
    for (int chain = 0; chain < kChains; ++chain)
      chains[chain] = combine(term(at + chain * kLanes, kLanes), chains[chain]);
  }
  for (; at < end; at += kLanes) chains[0] = combine(keep_first(end - at, term(at, end - at), neutral), chains[0]);
  return reduce(combine(combine(chains[0], chains[1]), combine(chains[2], chains[3])), combine);
}

/// In blocks that are added up in f64, so that the error does not grow with the count.
template <class Term>
TREADLE_INLINE float sum_of_terms(std::int64_t count, Term term) {
  constexpr std::int64_t kBlock = 64 * kStep;
  double total = 0;
  for (std::int64_t at = 0; at < count; at += kBlock)
    total += combine_terms(at, least(at + kBlock, count), 0, kAdd, term);
  return static_cast<float>(total);
}

template <class Function, class... Floats>
TREADLE_INLINE float sum_of(std::int64_t count, Function function, const Floats*... inputs) {
  return sum_of_terms(count, [&](std::int64_t at, std::int64_t some)
                                 TREADLE_INLINE_LAMBDA { return function(load_some(inputs + at, some)...); });
}

/// How far ahead to prefetch, so that a row arrives while the one before it is worked on in the cache. A long row's
/// neighbour goes to another thread.
TREADLE_INLINE std::int64_t next_row(std::int64_t count) { return count <= 4096 ? count : 0; }

TREADLE_INLINE void prefetch(const float* values) { __builtin_prefetch(values, 0, 2); }

/// map(), for the last pass over a row.
template <class Function, class... Floats>
TREADLE_INLINE void finish_row(float* out, std::int64_t count, Function function, const Floats*... inputs) {
  const std::int64_t ahead = next_row(count);
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    (prefetch(inputs + at + ahead), ...);
    store_some(out + at, function(load_some(inputs + at, some)...), some);
  });
}

float plain_sum(const float* x, std::int64_t count) {
  return sum_of(count, [](F32 value) TREADLE_INLINE_LAMBDA { return value; }, x);
}

/// A norm is (x - mean) * inverse.
struct Spread {
  float mean;
  float inverse;
  /// The share that each square has in what is under the root.
  float share;
};

Spread spread_of(NormKind kind, float epsilon, const float* x, std::int64_t count) {
  const float mean = kind == NormKind::layer ? plain_sum(x, count) / static_cast<float>(count) : 0;
  const float squares =
      sum_of(count, [=](F32 value) TREADLE_INLINE_LAMBDA { return (value - mean) * (value - mean); }, x);
  const auto terms = static_cast<float>(count);
  if (kind != NormKind::l2) return {mean, 1 / __builtin_sqrtf(squares / terms + epsilon), 1 / terms};
  const float length = __builtin_sqrtf(squares);
  return length < epsilon ? Spread{0, 1 / epsilon, 0} : Spread{0, 1 / length, 1};
}

void normalize(NormKind kind, float epsilon, const float* x, float* out, std::int64_t count) {
  const Spread spread = spread_of(kind, epsilon, x, count);
  finish_row(out, count, [=](F32 value) TREADLE_INLINE_LAMBDA { return (value - spread.mean) * spread.inverse; }, x);
}

void normalize_backward(NormKind kind, float epsilon, const float* x, const float* gradient, float* out,
                        std::int64_t count) {
  const Spread spread = spread_of(kind, epsilon, x, count);
  const auto normal = [=](F32 value) TREADLE_INLINE_LAMBDA { return (value - spread.mean) * spread.inverse; };
  const auto product = [=](F32 value, F32 arrived) TREADLE_INLINE_LAMBDA { return normal(value) * arrived; };
  const float through_mean = kind == NormKind::layer ? plain_sum(gradient, count) / static_cast<float>(count) : 0;
  const float through_root = sum_of(count, product, x, gradient) * spread.share;
  const auto slope = [=](F32 value, F32 arrived) TREADLE_INLINE_LAMBDA {
    return (arrived - through_mean - normal(value) * through_root) * spread.inverse;
  };
  finish_row(out, count, slope, x, gradient);
}

/// The largest element that is not NaN, or 0 if that is -infinity.
float peak_of(const float* x, std::int64_t count) {
  const auto element = [=](std::int64_t at, std::int64_t some)
                           TREADLE_INLINE_LAMBDA { return load_some(x + at, some); };
  const float peak = combine_terms(0, count, -kInfinity, kLarger, element);
  return peak == -kInfinity ? 0 : peak;
}

void softmax(const float* x, float factor, float* out, std::int64_t count) {
  const float peak = peak_of(x, count);
  const std::int64_t ahead = next_row(count);
  const float total = sum_of_terms(count, [=](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    prefetch(x + at + ahead);
    prefetch(out + at + ahead);
    const F32 weights = exp_of_negative(load_some(x + at, some) - peak);
    store_some(out + at, weights, some);
    return weights;
  });
  const float scale = total == 0 ? 0 : factor / total;
  map(out, count, [=](F32 weight) TREADLE_INLINE_LAMBDA { return weight * scale; }, out);
}

SoftmaxShift softmax_shift(const float* x, std::int64_t count) {
  const float peak = peak_of(x, count);
  const std::int64_t ahead = next_row(count);
  const float total = sum_of_terms(count, [=](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    prefetch(x + at + ahead);
    return exp_of_negative(load_some(x + at, some) - peak);
  });
  return {peak, total == 0 ? 0 : __builtin_logf(total)};
}

void log_softmax(const float* x, float* out, std::int64_t count) {
  const SoftmaxShift shift = softmax_shift(x, count);
  map(out, count, [=](F32 value) TREADLE_INLINE_LAMBDA { return value - shift.peak - shift.log_total; }, x);
}

void softmax_backward(bool logarithm, const float* y, const float* gradient, float* out, std::int64_t count) {
  if (logarithm) {
    const float total = plain_sum(gradient, count);
    const auto slope = [=](F32 value, F32 arrived)
                           TREADLE_INLINE_LAMBDA { return arrived - exp_of_negative(value) * total; };
    finish_row(out, count, slope, y, gradient);
  } else {
    const float total = sum_of(count, [](F32 a, F32 b) TREADLE_INLINE_LAMBDA { return a * b; }, y, gradient);
    finish_row(
        out, count, [=](F32 value, F32 arrived) TREADLE_INLINE_LAMBDA { return value * (arrived - total); }, y,
        gradient);
  }
}

}  // namespace

constinit const NormKernels kNormKernels{normalize,     normalize_backward, softmax,
                                         softmax_shift, log_softmax,        softmax_backward};

}  // namespace treadle::cpu_backend::TREADLE_ISA
