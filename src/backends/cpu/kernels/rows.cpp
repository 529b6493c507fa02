#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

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

void scale(const float* x, float factor, float* out, std::int64_t count) {
  map(out, count, [&](F32 value) { return value * factor; }, x);
}

}  // namespace

constinit const RowKernels kRowKernels{widen, narrow, scale};

}  // namespace treadle::cpu_backend::TREADLE_ISA
