#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formats/bit_fields.h"

// The K-quants: blocks of 256 weights in groups of 16 or 32. Each group has a small integer that multiplies the block's
// f16 `scale`, and in some formats another that multiplies its f16 `min_scale`. Below, g is the group of weight i. A
// number that is split into low and high fields has the high field's bits directly above the low field's.

namespace treadle {

/// Weight i is (scale * (groups[g] & 15)) * codes[i] - min_scale * (groups[g] >> 4).
struct BlockQ2_K {
  static constexpr std::size_t kSize = 256;
  static constexpr std::size_t kGroupSize = 16;
  std::array<std::uint8_t, 16> groups;
  BitFields<2, kSize, 32> codes;
  std::uint16_t scale;
  std::uint16_t min_scale;
};

/// Weight i is (scale * (group scale g - 32)) * (code i - 4).
struct BlockQ3_K {
  static constexpr std::size_t kSize = 256;
  static constexpr std::size_t kGroupSize = 16;
  BitFields<1, kSize, 32> high;
  BitFields<2, kSize, 32> low;
  BitFields<4, 16, 8> group_scales_low;
  BitFields<2, 16, 4> group_scales_high;
  std::uint16_t scale;
};

/// The 6-bit scales and mins of eight groups. For g < 4, they are the low six bits of bytes[g] and of bytes[4 + g].
/// Those of group 4 + g have the top two bits of the same bytes as their high bits, and as their low four bits the low
/// half (scale) and the high half (min) of bytes[8 + g].
struct ScalesAndMins {
  using Unpacked = std::array<std::uint8_t, 8>;
  std::array<std::uint8_t, 12> bytes;

  Unpacked scales() const;
  Unpacked mins() const;
};

/// Weight i is (scale * groups.scales()[g]) * codes[i] - min_scale * groups.mins()[g].
struct BlockQ4_K {
  static constexpr std::size_t kSize = 256;
  static constexpr std::size_t kGroupSize = 32;
  std::uint16_t scale;
  std::uint16_t min_scale;
  ScalesAndMins groups;
  BitFields<4, kSize, 32> codes;
};

/// Weight i is (scale * groups.scales()[g]) * code i - min_scale * groups.mins()[g].
struct BlockQ5_K {
  static constexpr std::size_t kSize = 256;
  static constexpr std::size_t kGroupSize = 32;
  std::uint16_t scale;
  std::uint16_t min_scale;
  ScalesAndMins groups;
  BitFields<1, kSize, 32> high;
  BitFields<4, kSize, 32> low;
};

/// Weight i is (scale * group_scales[g]) * (code i - 32).
struct BlockQ6_K {
  static constexpr std::size_t kSize = 256;
  static constexpr std::size_t kGroupSize = 16;
  BitFields<4, kSize, 64> low;
  BitFields<2, kSize, 32> high;
  std::array<std::int8_t, 16> group_scales;
  std::uint16_t scale;
};

void decode_block(const BlockQ2_K& block, float* values);
void decode_block(const BlockQ3_K& block, float* values);
void decode_block(const BlockQ4_K& block, float* values);
void decode_block(const BlockQ5_K& block, float* values);
void decode_block(const BlockQ6_K& block, float* values);

void encode_block(const float* values, BlockQ2_K& block);
void encode_block(const float* values, BlockQ3_K& block);
void encode_block(const float* values, BlockQ4_K& block);
void encode_block(const float* values, BlockQ5_K& block);
void encode_block(const float* values, BlockQ6_K& block);

}  // namespace treadle
