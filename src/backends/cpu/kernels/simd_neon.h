#pragma once

// AArch64 with the dot product extension. Included by simd.h.

#include <arm_neon.h>

#include "backends/cpu/kernels/simd_portable.h"

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr bool kTuned = true;
inline constexpr int kTilePanels = 4;
inline constexpr int kFloatTileTokens = 6;
inline constexpr TileShape kByteWeightTile{3, 4};
inline constexpr TileShape kFloatWeightTile{6, 4};
inline constexpr std::int64_t kFloatChunkBytes = 16 << 10;

TREADLE_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
  return as<F32>(vfmaq_f32(as<float32x4_t>(c), as<float32x4_t>(a), as<float32x4_t>(b)));
}

TREADLE_INLINE F32 load_f16(const void* source) { return as<F32>(vcvt_f32_f16(load<float16x4_t>(source))); }
TREADLE_INLINE void store_f16(void* destination, F32 values) {
  store(destination, vcvt_f16_f32(as<float32x4_t>(values)));
}

TREADLE_INLINE U32 look_up(const void* table, U32 indices) {
  return as<U32>(vqtbl1q_u8(load<uint8x16_t>(table), as<uint8x16_t>(indices)));
}

inline constexpr int kSignedBias = 0;
inline constexpr std::uint32_t kSumBias = 0;

#define TREADLE_HAS_BYTE_DOT

TREADLE_INLINE U32 add_byte_dot(U32 sums, U32 codes, U32 activations) {
  return as<U32>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(codes), as<int8x16_t>(activations)));
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
