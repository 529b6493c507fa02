#pragma once

// Any CPU, with any number of lanes. Included by simd.h.

#include "backends/cpu/kernels/simd_portable.h"
#include "formats/half.h"

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr bool kTuned = false;

// With 16 lanes the sizes are those of AVX-512, so that their edges are tested on any machine.
inline constexpr int kTilePanels = 2;
inline constexpr int kFloatTileTokens = kLanes == 16 ? 12 : 4;
inline constexpr TileShape kByteWeightTile = kLanes == 16 ? TileShape{4, 3} : TileShape{2, 2};
inline constexpr TileShape kFloatWeightTile = kLanes == 16 ? TileShape{8, 3} : TileShape{4, 2};
inline constexpr std::int64_t kFloatChunkBytes = kLanes == 16 ? 24 << 10 : 16 << 10;

TREADLE_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return a * b + c; }

TREADLE_INLINE F32 load_f16(const void* source) { return decode_f16(load_u16(source)); }

TREADLE_INLINE void store_f16(void* destination, F32 values) {
  NarrowU16 halves;
  for (int lane = 0; lane < kLanes; ++lane) halves[lane] = f32_to_f16(values[lane]);
  store(destination, halves);
}

/// Each byte's entry of a table of 16 bytes.
inline U32 look_up(const void* table, U32 indices) {
  U8 bytes = as<U8>(indices);
  for (int byte = 0; byte < 4 * kLanes; ++byte) bytes[byte] = static_cast<const std::uint8_t*>(table)[bytes[byte]];
  return as<U32>(bytes);
}

inline constexpr int kSignedBias = 0;
inline constexpr std::uint32_t kSumBias = 0;

template <bool kSigned>
TREADLE_INLINE I16 pair_products(U32 codes, U32 activations) {
  const auto even = [](U32 bytes) TREADLE_INLINE_LAMBDA { return as<I16>(bytes << 8) >> 8; };
  const auto odd = [](U32 bytes) TREADLE_INLINE_LAMBDA { return as<I16>(bytes) >> 8; };
  return even(codes) * even(activations) + odd(codes) * odd(activations);
}

TREADLE_INLINE U32 add_pairs(I16 values) {
  return as<U32>((as<I32>(as<U32>(values) << 16) >> 16) + (as<I32>(values) >> 16));
}

template <class Vector>
TREADLE_INLINE Vector pinned(Vector value) {
  return value;
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
