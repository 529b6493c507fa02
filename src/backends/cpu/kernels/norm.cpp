#include "backends/cpu/isa/norm.h"

#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

template <class Term>
TREADLE_INLINE float mean_of(const float* x, std::int64_t count, Term term) {
  constexpr std::int64_t kChains = 4;
  F32 sums[kChains] = {};
  std::int64_t at = 0;
  for (; at + kChains * kLanes <= count; at += kChains * kLanes) {
    TREADLE_UNROLL
    for (int chain = 0; chain < kChains; ++chain) sums[chain] += term(load<F32>(x + at + chain * kLanes));
  }
  for (; at < count; at += kLanes) sums[0] += keep_first(count - at, term(load_some(x + at, count - at)), 0);
  return reduce((sums[0] + sums[1]) + (sums[2] + sums[3]), kAdd) / static_cast<float>(count);
}

void normalize(bool centered, float epsilon, const float* x, float* out, std::int64_t count) {
  const float mean = centered ? mean_of(x, count, [](F32 value) { return value; }) : 0;
  const float variance = mean_of(x, count, [&](F32 value) { return (value - mean) * (value - mean); });
  const float inverse = 1 / __builtin_sqrtf(variance + epsilon);
  map(out, count, [&](F32 value) { return (value - mean) * inverse; }, x);
}

}  // namespace

constinit const NormKernels kNormKernels{normalize};

}  // namespace treadle::cpu_backend::TREADLE_ISA
