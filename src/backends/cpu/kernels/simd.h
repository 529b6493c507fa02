#pragma once

// The vector layer. Everything in this folder is compiled once for each instruction set, in the namespace that
// TREADLE_ISA names, and calls no inline function from outside it: the linker could keep a copy of that with wide
// instructions for the whole program.
//
// Plain arithmetic uses the compiler's vector types. Each simd_<isa>.h adds what those cannot say:
//
//   kTuned                                       whether speed is worth build time
//   kTilePanels, kFloatTileTokens                the register tile of attention
//   kByteWeightTile, kFloatWeightTile            those of linear and matmul
//   kFloatChunkBytes                             the float weights that are unpacked at a time, to stay in the cache
//   multiply_add                                 fused where the hardware can, and always the same way
//   load_u8, load_u16, load_f16, store_*         narrow elements to and from lanes
//   look_up, gather, byte_masks                  tables, for the formats with codebooks
//   add_byte_dot, or pair_products and add_pairs  products of bytes, for dots.h
//   kSignedBias, kSumBias                        what is added to signed codes, and to integer sums

#include <cstddef>
#include <cstdint>
#include <utility>

// Kernels that exist only to be tested are left as loops and calls, which compile ten times sooner.
#if defined(TREADLE_UNTUNED)
#define TREADLE_INLINE inline
#define TREADLE_INLINE_LAMBDA
#define TREADLE_UNROLL
#else
#define TREADLE_INLINE [[gnu::always_inline]] inline
#define TREADLE_INLINE_LAMBDA __attribute__((always_inline))
#define TREADLE_UNROLL _Pragma("GCC unroll 32")
#endif

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr std::int64_t kLanes = TREADLE_LANES;

using F32 = float __attribute__((vector_size(4 * kLanes)));
using I32 = std::int32_t __attribute__((vector_size(4 * kLanes)));
using U32 = std::uint32_t __attribute__((vector_size(4 * kLanes)));
using I16 = std::int16_t __attribute__((vector_size(4 * kLanes)));
using U16 = std::uint16_t __attribute__((vector_size(4 * kLanes)));
using U8 = std::uint8_t __attribute__((vector_size(4 * kLanes)));

struct TileShape {
  int tokens;
  int panels;
};

template <class To, class From>
TREADLE_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

template <class Value>
TREADLE_INLINE Value load(const void* source) {
  Value value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class Value>
TREADLE_INLINE void store(void* destination, Value value) {
  __builtin_memcpy(destination, &value, sizeof value);
}

TREADLE_INLINE F32 splat(float value) { return value - F32{}; }
TREADLE_INLINE U32 splat(std::uint32_t value) { return value + U32{}; }
TREADLE_INLINE F32 to_floats(U32 integers) { return __builtin_convertvector(as<I32>(integers), F32); }
TREADLE_INLINE std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

/// The same pointer, about which the compiler then knows nothing. Loads through it stay where they are written; hoisted
/// out of a loop they would only be spilled.
template <class Value>
TREADLE_INLINE const Value* opaque(const Value* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// 1.5 * 2^23. Floats near it are one apart, so adding it rounds to an integer, which is then in the low bits.
inline constexpr float kRounder = 12582912.0F;
inline constexpr std::uint32_t kRounderBits = 0x4B400000;

/// The largest code of a format whose codes are signed bytes plus kSignedBias.
inline constexpr int kSignedCodes = 255;

/// The f16 in the low half of each lane, without any conversion instruction.
TREADLE_INLINE F32 decode_f16(U32 halves) {
  const U32 magnitude = halves & 0x7FFF;
  const U32 rebias = as<I32>(magnitude) >= 0x7C00 ? splat(224U << 23) : splat(112U << 23);
  const U32 subnormal = as<U32>(to_floats(magnitude) * 0x1p-24F);
  return as<F32>((as<I32>(magnitude) < 0x400 ? subnormal : (magnitude << 13) + rebias) | (halves & 0x8000) << 16);
}

}  // namespace treadle::cpu_backend::TREADLE_ISA

#include TREADLE_SIMD_HEADER
