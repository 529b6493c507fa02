#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formats/bit_fields.h"

// Blocks of 32 weights on evenly spaced levels. `scale` and `offset` are f16. Where a code is split into `low` and
// `high`, it is low[i] + 16 * high[i].

namespace treadle {

/// Weight i is scale * (codes[i] - 8).
struct BlockQ4_0 {
  static constexpr std::size_t kSize = 32;
  std::uint16_t scale;
  BitFields<4, kSize, 16> codes;
};

/// Weight i is scale * codes[i] + offset.
struct BlockQ4_1 {
  static constexpr std::size_t kSize = 32;
  std::uint16_t scale;
  std::uint16_t offset;
  BitFields<4, kSize, 16> codes;
};

/// Weight i is scale * (code i - 16).
struct BlockQ5_0 {
  static constexpr std::size_t kSize = 32;
  std::uint16_t scale;
  BitFields<1, kSize> high;
  BitFields<4, kSize, 16> low;
};

/// Weight i is scale * code i + offset.
struct BlockQ5_1 {
  static constexpr std::size_t kSize = 32;
  std::uint16_t scale;
  std::uint16_t offset;
  BitFields<1, kSize> high;
  BitFields<4, kSize, 16> low;
};

/// Weight i is scale * codes[i]. Encoders stay within [-127, 127], but a file may hold -128.
struct BlockQ8_0 {
  static constexpr std::size_t kSize = 32;
  std::uint16_t scale;
  std::array<std::int8_t, kSize> codes;
};

void decode_block(const BlockQ4_0& block, float* values);
void decode_block(const BlockQ4_1& block, float* values);
void decode_block(const BlockQ5_0& block, float* values);
void decode_block(const BlockQ5_1& block, float* values);
void decode_block(const BlockQ8_0& block, float* values);

void encode_block(const float* values, BlockQ4_0& block);
void encode_block(const float* values, BlockQ4_1& block);
void encode_block(const float* values, BlockQ5_0& block);
void encode_block(const float* values, BlockQ5_1& block);

/// No search: the scale is the largest magnitude / 127, and a code is value * (1 / scale), with halves rounded away
/// from zero, before the scale is rounded to f16.
void encode_block(const float* values, BlockQ8_0& block);

}  // namespace treadle
