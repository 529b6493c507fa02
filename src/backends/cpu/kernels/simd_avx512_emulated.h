#pragma once

// AVX-512 on an AVX2 machine, for tests: SIMDe, and the few intrinsics that Debian's version of it lacks.

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

namespace treadle::cpu_backend::TREADLE_ISA::emulated {

template <class Element>
TREADLE_INLINE __m512i widen(const void* source) {
  I32 lanes;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = load<Element>(static_cast<const Element*>(source) + lane);
  return as<__m512i>(lanes);
}

TREADLE_INLINE __m512i widen_u8(__m128i bytes) { return widen<std::uint8_t>(&bytes); }
TREADLE_INLINE __m512i widen_i8(__m128i bytes) { return widen<std::int8_t>(&bytes); }
TREADLE_INLINE __m512i widen_u16(__m256i halves) { return widen<std::uint16_t>(&halves); }

TREADLE_INLINE __m128i low_bytes(__m512i values) {
  using Bytes = std::uint8_t __attribute__((vector_size(16)));
  return as<__m128i>(__builtin_convertvector(as<U32>(values), Bytes));
}

TREADLE_INLINE __m256i to_f16(__m512 values) {
  const auto* halves = reinterpret_cast<const float*>(&values);
  return _mm256_set_m128i(_mm256_cvtps_ph(load<__m256>(halves + 8), 0), _mm256_cvtps_ph(load<__m256>(halves), 0));
}

TREADLE_INLINE __m512i gather(const void* words, __m512i indices) {
  U32 lanes = as<U32>(indices);
  for (int lane = 0; lane < kLanes; ++lane)
    lanes[lane] = load<std::uint32_t>(static_cast<const std::uint32_t*>(words) + lanes[lane]);
  return as<__m512i>(lanes);
}

}  // namespace treadle::cpu_backend::TREADLE_ISA::emulated

#undef _mm512_maskz_cvtepu8_epi32
#undef _mm512_maskz_cvtepi8_epi32
#undef _mm512_maskz_cvtepu16_epi32
#undef _mm512_maskz_cvtph_ps
#undef _mm512_maskz_cvtepi32_epi8
#undef _mm512_maskz_cvtps_ph
#undef _mm512_mask_i32gather_epi32
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming)
#define _mm512_maskz_cvtepu8_epi32(all, bytes) emulated::widen_u8(bytes)
#define _mm512_maskz_cvtepi8_epi32(all, bytes) emulated::widen_i8(bytes)
#define _mm512_maskz_cvtepu16_epi32(all, halves) emulated::widen_u16(halves)
#define _mm512_maskz_cvtph_ps(all, halves) decode_f16(as<U32>(emulated::widen_u16(halves)))
#define _mm512_maskz_cvtepi32_epi8(all, values) emulated::low_bytes(values)
#define _mm512_maskz_cvtps_ph(all, values, rounding) emulated::to_f16(values)
#define _mm512_mask_i32gather_epi32(none, all, indices, words, scale) emulated::gather(words, indices)
// NOLINTEND(*-reserved-identifier, *-identifier-naming)
