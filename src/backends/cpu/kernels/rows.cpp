#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/lanes.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

/// Calls visit(first, count) for each vector's worth of elements. Only the last count can be less than kLanes.
template <class Visit>
TREADLE_INLINE void for_each_vector(std::int64_t count, Visit visit) {
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) visit(at, kLanes);
  if (at < count) visit(at, count - at);
}

template <class Function, class... Floats>
TREADLE_INLINE void map(float* out, std::int64_t count, Function function, const Floats*... inputs) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    store_some(out + at, function(load_some(inputs + at, some)...), some);
  });
}

void widen(DType dtype, const std::byte* source, float* out, std::int64_t count) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    std::uint16_t padded[kLanes] = {};
    const void* halves = source + 2 * at;
    if (some < kLanes) halves = __builtin_memcpy(padded, halves, 2 * some);
    store_some(out + at, dtype == DType::f16 ? load_floats<DType::f16>(halves) : load_floats<DType::bf16>(halves),
               some);
  });
}

TREADLE_INLINE void store_bf16(void* destination, F32 values) {
  using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));
  const U32 bits = as<U32>(values);
  const U32 rounded = as<I32>(bits & 0x7FFFFFFF) > 0x7F800000 ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  store(destination, __builtin_convertvector(rounded >> 16, Halves));
}

void narrow(DType dtype, const float* source, std::byte* out, std::int64_t count) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    std::byte padded[2 * kLanes];
    std::byte* halves = some < kLanes ? padded : out + 2 * at;
    if (dtype == DType::f16) {
      store_f16(halves, load_some(source + at, some));
    } else {
      store_bf16(halves, load_some(source + at, some));
    }
    if (some < kLanes) __builtin_memcpy(out + 2 * at, padded, 2 * some);
  });
}

void combine(ops::Arithmetic arithmetic, const float* a, const float* b, float* out, std::int64_t count) {
  switch (arithmetic) {
    case ops::Arithmetic::add:
      map(out, count, [](F32 x, F32 y) { return x + y; }, a, b);
      break;
    case ops::Arithmetic::subtract:
      map(out, count, [](F32 x, F32 y) { return x - y; }, a, b);
      break;
    case ops::Arithmetic::multiply:
      map(out, count, [](F32 x, F32 y) { return x * y; }, a, b);
      break;
    case ops::Arithmetic::divide:
      map(out, count, [](F32 x, F32 y) { return x / y; }, a, b);
      break;
  }
}

void scale(const float* x, float factor, float* out, std::int64_t count) {
  map(out, count, [&](F32 value) { return value * factor; }, x);
}

template <F32 (*kFunction)(F32)>
void activate_with(const float* x, const float* up, float* out, std::int64_t count) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const F32 activated = kFunction(load_some(x + at, some));
    store_some(out + at, up != nullptr ? activated * load_some(up + at, some) : activated, some);
  });
}

void activate(Activation activation, const float* x, const float* up, float* out, std::int64_t count) {
  switch (activation) {
    case Activation::relu:
      activate_with<relu>(x, up, out, count);
      break;
    case Activation::silu:
      activate_with<silu>(x, up, out, count);
      break;
    case Activation::gelu:
      activate_with<gelu>(x, up, out, count);
      break;
    case Activation::gelu_tanh:
      activate_with<gelu_tanh>(x, up, out, count);
      break;
  }
}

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

void rotate(RopePairing pairing, const float* x, const float* table, float* out, std::int64_t pairs) {
  for_each_vector(pairs, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const F32 cosine = load_some(table + at, some);
    const F32 sine = load_some(table + pairs + at, some);
    if (pairing == RopePairing::half) {
      const F32 first = load_some(x + at, some);
      const F32 second = load_some(x + pairs + at, some);
      store_some(out + at, first * cosine - second * sine, some);
      store_some(out + pairs + at, first * sine + second * cosine, some);
      return;
    }
    const F32 low = load_some(x + 2 * at, 2 * some);
    const F32 high = load_some(x + 2 * at + kLanes, 2 * some - kLanes);
    const F32 first = shuffle<Unzip<0>>(low, high);
    const F32 second = shuffle<Unzip<1>>(low, high);
    const F32 new_first = first * cosine - second * sine;
    const F32 new_second = first * sine + second * cosine;
    store_some(out + 2 * at, shuffle<Zip<0>>(new_first, new_second), 2 * some);
    store_some(out + 2 * at + kLanes, shuffle<Zip<1>>(new_first, new_second), 2 * some - kLanes);
  });
}

}  // namespace

constinit const RowKernels kRowKernels{widen, narrow, combine, scale, activate, normalize, rotate};

}  // namespace treadle::cpu_backend::TREADLE_ISA
