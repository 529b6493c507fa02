#pragma once

// AVX-512 with VNNI. Included by simd.h.

#if defined(TREADLE_EMULATE_AVX512)
#include "backends/cpu/kernels/simd_avx512_emulated.h"
#else
#include <immintrin.h>
#endif

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr bool kTuned = true;
inline constexpr int kTilePanels = 2;
inline constexpr int kFloatTileTokens = 12;
// A core loads only about one vector a cycle. Three panels take fewer loads than two, and fewer pointers to tokens.
inline constexpr TileShape kByteWeightTile{4, 3};
inline constexpr TileShape kFloatWeightTile{8, 3};
inline constexpr std::int64_t kFloatChunkBytes = 24 << 10;

// The masked forms, with every lane on, are the plain instructions; the unmasked intrinsics make g++ 12 warn.
inline constexpr std::uint16_t kAll = 0xFFFF;

TREADLE_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
  return as<F32>(_mm512_fmadd_ps(as<__m512>(a), as<__m512>(b), as<__m512>(c)));
}

TREADLE_INLINE U32 load_u8(const void* source) {
  return as<U32>(_mm512_maskz_cvtepu8_epi32(kAll, load<__m128i>(source)));
}
TREADLE_INLINE U32 load_i8(const void* source) {
  return as<U32>(_mm512_maskz_cvtepi8_epi32(kAll, load<__m128i>(source)));
}
TREADLE_INLINE U32 load_u16(const void* source) {
  return as<U32>(_mm512_maskz_cvtepu16_epi32(kAll, load<__m256i>(source)));
}
TREADLE_INLINE F32 load_f16(const void* source) { return as<F32>(_mm512_maskz_cvtph_ps(kAll, load<__m256i>(source))); }

TREADLE_INLINE void store_u8(void* destination, U32 values) {
  store(destination, _mm512_maskz_cvtepi32_epi8(kAll, as<__m512i>(values)));
}

TREADLE_INLINE void store_f16(void* destination, F32 values) {
  store(destination, _mm512_maskz_cvtps_ph(kAll, as<__m512>(values), _MM_FROUND_TO_NEAREST_INT));
}

TREADLE_INLINE U32 look_up(const void* table, U32 indices) {
  return as<U32>(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(kAll, load<__m128i>(table)), as<__m512i>(indices)));
}

TREADLE_INLINE U32 gather(const void* words, U32 indices) {
  return as<U32>(_mm512_mask_i32gather_epi32(__m512i{}, kAll, as<__m512i>(indices), words, 4));
}

/// Entries of a table of 16 kVectors words, of which vector(i) gives 16. Only the low bits of an index count. For 256
/// words this beats a gather where microcode slows those down.
template <int kVectors, int kFirst = 0, class Vector>
TREADLE_INLINE U32 permute_table(Vector vector, U32 indices) {
  if constexpr (kVectors == 4) {
    // Lanes that a permutation leaves out keep their indices, so two in a row need no blend.
    const auto part = [&](int index) TREADLE_INLINE_LAMBDA { return as<__m512i>(vector(kFirst + index)); };
    const auto lanes = as<__m512i>(indices);
    const auto upper = _mm512_test_epi32_mask(lanes, _mm512_set1_epi32(32));
    const auto half = _mm512_mask2_permutex2var_epi32(part(0), lanes, upper ^ kAll, part(1));
    return as<U32>(_mm512_mask2_permutex2var_epi32(part(2), half, upper, part(3)));
  } else {
    constexpr int kHalf = kVectors / 2;
    const auto upper = _mm512_test_epi32_mask(as<__m512i>(indices), _mm512_set1_epi32(16 * kHalf));
    return as<U32>(_mm512_mask_blend_epi32(upper, as<__m512i>(permute_table<kHalf, kFirst>(vector, indices)),
                                           as<__m512i>(permute_table<kHalf, kFirst + kHalf>(vector, indices))));
  }
}

#define TREADLE_PERMUTES_TABLES

TREADLE_INLINE U32 byte_masks(U32 bits) {
  constexpr U32 kNibbles{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const U32 masks = (kNibbles * 0x00204081 & 0x01010101) * 0xFF;
  return as<U32>(_mm512_maskz_permutexvar_epi32(kAll, as<__m512i>(bits), as<__m512i>(masks)));
}

inline constexpr int kSignedBias = 128;
inline constexpr std::uint32_t kSumBias = kRounderBits;

#define TREADLE_HAS_BYTE_DOT

TREADLE_INLINE U32 add_byte_dot(U32 sums, U32 codes, U32 activations) {
#if defined(TREADLE_EMULATE_AVX512)
  return as<U32>(_mm512_dpbusd_epi32(as<__m512i>(sums), as<__m512i>(codes), as<__m512i>(activations)));
#else
  // With the intrinsic, g++ 12 copies the sums before and after. `volatile` keeps a tile's sums interleaved.
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(activations));
  return sums;
#endif
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
