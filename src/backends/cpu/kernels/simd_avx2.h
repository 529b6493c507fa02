#pragma once

// AVX2 with FMA and F16C. Included by simd.h.

#include <immintrin.h>

namespace treadle::cpu_backend::TREADLE_ISA {

inline constexpr bool kTuned = true;
inline constexpr int kTilePanels = 2;
inline constexpr int kFloatTileTokens = 6;
inline constexpr TileShape kByteWeightTile{4, 2};
inline constexpr TileShape kFloatWeightTile{6, 2};
inline constexpr std::int64_t kFloatChunkBytes = 16 << 10;

TREADLE_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }

TREADLE_INLINE U32 load_u8(const void* source) { return as<U32>(_mm256_cvtepu8_epi32(_mm_loadu_si64(source))); }
TREADLE_INLINE U32 load_i8(const void* source) { return as<U32>(_mm256_cvtepi8_epi32(_mm_loadu_si64(source))); }
TREADLE_INLINE U32 load_u16(const void* source) { return as<U32>(_mm256_cvtepu16_epi32(load<__m128i>(source))); }
TREADLE_INLINE F32 load_f16(const void* source) { return _mm256_cvtph_ps(load<__m128i>(source)); }

TREADLE_INLINE void store_u8(void* destination, U32 values) {
  const __m256i packed = _mm256_shuffle_epi8(as<__m256i>(values), _mm256_set1_epi32(0x0C080400));
  _mm_storeu_si64(destination, _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
}

TREADLE_INLINE void store_f16(void* destination, F32 values) {
  store(destination, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

TREADLE_INLINE U32 look_up(const void* table, U32 indices) {
  return as<U32>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table)), as<__m256i>(indices)));
}

TREADLE_INLINE U32 gather(const void* words, U32 indices) {
  return as<U32>(_mm256_i32gather_epi32(static_cast<const int*>(words), as<__m256i>(indices), 4));
}

TREADLE_INLINE U32 byte_masks(U32 bits) {
  const U32 low_bytes = U32{0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101;
  const U8 repeated = as<U8>(_mm256_shuffle_epi8(as<__m256i>(bits), as<__m256i>(low_bytes)));
  const U8 own_bit = as<U8>(splat(0x08040201U));
  return as<U32>((repeated & own_bit) == own_bit);
}

inline constexpr int kSignedBias = 0;
inline constexpr std::uint32_t kSumBias = 0;

/// The products of bytes, added in pairs.
template <bool kSigned>
TREADLE_INLINE I16 pair_products(U32 codes, U32 activations) {
  const auto a = as<__m256i>(codes);
  const auto b = as<__m256i>(activations);
  // The instruction takes unsigned codes, so signed ones hand their signs to the activations.
  return as<I16>(kSigned ? _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a))
                         : _mm256_maddubs_epi16(a, b));
}

TREADLE_INLINE U32 add_pairs(I16 values) {
  return as<U32>(_mm256_madd_epi16(as<__m256i>(values), _mm256_set1_epi16(1)));
}

/// Holds a value in a register here. With only 16, the compiler would otherwise load it again for each use, or reorder
/// a sum into a tree and spill.
template <class Vector>
TREADLE_INLINE Vector pinned(Vector value) {
  asm volatile("" : "+x"(value));
  return value;
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
