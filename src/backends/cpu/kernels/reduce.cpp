#include "backends/cpu/isa/reduce.h"

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

TREADLE_INLINE I32 nan_lanes(F32 x) { return x != x; }  // NOLINT(misc-redundant-expression)

/// Calls action(combine, the value that it leaves alone).
template <class Action>
TREADLE_INLINE auto with_combine(Fold fold, Action action) {
  if (fold == Fold::sum) return action(kAdd, 0.0F);
  if (fold == Fold::max) {
    return action([](F32 a, F32 b) TREADLE_INLINE_LAMBDA { return ((b > a) | nan_lanes(b)) ? b : a; },
                  -__builtin_inff());
  }
  return action([](F32 a, F32 b) TREADLE_INLINE_LAMBDA { return ((b < a) | nan_lanes(b)) ? b : a; }, __builtin_inff());
}

float fold_run(Fold fold, const float* x, std::int64_t count) {
  return with_combine(fold, [&](auto combine, float neutral) TREADLE_INLINE_LAMBDA {
    constexpr int kVectors = kFoldChains / kLanes;
    F32 chains[kVectors];
    TREADLE_UNROLL
    for (F32& chain : chains) chain = splat(neutral);
    std::int64_t at = 0;
    for (; at + kFoldChains <= count; at += kFoldChains) {
      TREADLE_UNROLL
      for (int i = 0; i < kVectors; ++i) chains[i] = combine(chains[i], load<F32>(x + at + i * kLanes));
    }
    TREADLE_UNROLL
    for (int i = 0; i < kVectors; ++i, at += kLanes) {
      if (at < count) chains[i] = combine(chains[i], keep_first(count - at, load_some(x + at, count - at), neutral));
    }
    TREADLE_UNROLL
    for (int half = kVectors / 2; half > 0; half /= 2) {
      TREADLE_UNROLL
      for (int i = 0; i < half; ++i) chains[i] = combine(chains[i], chains[i + half]);
    }
    return reduce(chains[0], combine);
  });
}

void fold_each(Fold fold, float* totals, const float* x, std::int64_t count) {
  with_combine(fold,
               [&](auto combine, float /*neutral*/) TREADLE_INLINE_LAMBDA { map(totals, count, combine, totals, x); });
}

std::int64_t find(const float* x, float extreme, std::int64_t count) {
  // Each lane keeps its first match, as the run is read backwards. Places are small enough for a float.
  const F32 lanes = __builtin_convertvector(lane_numbers(std::make_index_sequence<kLanes>{}), F32);
  F32 firsts = splat(__builtin_inff());
  for (std::int64_t at = (count - 1) / kLanes * kLanes; at >= 0; at -= kLanes) {
    const F32 values = load_some(x + at, count - at);
    firsts = ((values == extreme) | nan_lanes(values)) ? lanes + static_cast<float>(at) : firsts;
  }
  return static_cast<std::int64_t>(reduce(firsts, [](F32 a, F32 b) TREADLE_INLINE_LAMBDA { return a < b ? a : b; }));
}

void mark(const float* x, const float* extremes, float place, float* places, std::int64_t count) {
  const auto marked = [&](F32 value, F32 extreme, F32 before) TREADLE_INLINE_LAMBDA {
    return ((value == extreme) | nan_lanes(value)) ? splat(place) : before;
  };
  map(places, count, marked, x, extremes, places);
}

void exp_below(const float* x, float peak, float* out, std::int64_t count) {
  map(out, count, [&](F32 value) TREADLE_INLINE_LAMBDA { return exp_of_negative(value - peak); }, x);
}

void exp_below_each(const float* x, const float* peaks, float* out, std::int64_t count) {
  map(out, count, [](F32 value, F32 peak) TREADLE_INLINE_LAMBDA { return exp_of_negative(value - peak); }, x, peaks);
}

}  // namespace

constinit const ReduceKernels kReduceKernels{{fold_run, fold_each, find, mark}, exp_below, exp_below_each};

}  // namespace treadle::cpu_backend::TREADLE_ISA
