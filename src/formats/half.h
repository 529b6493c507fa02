#pragma once

#include <bit>
#include <cstdint>

// Conversions between f32 and the two 16-bit floats. They round to nearest even, overflow to infinity, keep NaN as NaN,
// and do not depend on flush-to-zero modes. They are always inlined, so that a kernel compiled for a wider instruction
// set never lends its copy to baseline code.

namespace treadle {

[[gnu::always_inline]] constexpr float f16_to_f32(std::uint16_t bits) {
  constexpr std::uint32_t rebias = (127U - 15U) << 23U;
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t magnitude = bits & 0x7FFFU;
  // Rebiasing twice takes the exponent of infinity and NaN from 31 to 255.
  const std::uint32_t normal = (magnitude << 13U) + rebias + (magnitude >= 0x7C00U ? rebias : 0U);
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(bits & 0x3FF) * 0x1p-24F);
  // A mask rather than a branch, which would keep loops from being vectorised.
  const std::uint32_t is_subnormal = magnitude < 0x400U ? ~0U : 0U;
  return std::bit_cast<float>(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

[[gnu::always_inline]] constexpr std::uint16_t f32_to_f16(float value) {
  constexpr std::uint32_t rebias = (127U - 15U) << 23U;
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16U) & 0x8000U;
  const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFFU;
  std::uint32_t rounded = 0;
  if (magnitude >= std::bit_cast<std::uint32_t>(0x1p16F)) {
    rounded = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
  } else if (magnitude >= std::bit_cast<std::uint32_t>(0x1p-14F)) {
    rounded = (magnitude - rebias + 0xFFFU + ((magnitude >> 13U) & 1U)) >> 13U;
  } else {
    // Floats just above 0.5 are spaced like f16's subnormals, so the addition does the rounding.
    rounded = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  }
  return static_cast<std::uint16_t>(sign | rounded);
}

[[gnu::always_inline]] constexpr float bf16_to_f32(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

[[gnu::always_inline]] constexpr std::uint16_t f32_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<std::uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U);
}

}  // namespace treadle
