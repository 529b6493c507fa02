#pragma once

#include <cstddef>
#include <cstdint>

#include "formats/bit_fields.h"

// Blocks whose 4-bit codes index a table of 16 unevenly spaced values, from formats/codebooks.h. `scale` is f16.

namespace treadle {

/// Weight i is scale * kIq4Values[codes[i]].
struct BlockIQ4_NL {
  static constexpr std::size_t kSize = 32;
  std::uint16_t scale;
  BitFields<4, kSize, 16> codes;
};

/// Weight i, in group g, is (scale * (group_scales_low[g] + 16 * group_scales_high[g] - 32)) * kIq4Values[codes[i]].
struct BlockIQ4_XS {
  static constexpr std::size_t kSize = 256;
  static constexpr std::size_t kGroupSize = 32;
  std::uint16_t scale;
  BitFields<2, 8> group_scales_high;
  BitFields<4, 8> group_scales_low;
  BitFields<4, kSize, 16> codes;
};

/// Weight i is 2^(exponent - 128) * kMxfp4Values[codes[i]]. The table holds the E2M1 floats doubled, to make them
/// integers, hence a bias of 128 rather than 127. As in other readers of GGUF, an exponent of 255 is 2^127 and not NaN.
struct BlockMXFP4 {
  static constexpr std::size_t kSize = 32;
  std::uint8_t exponent;
  BitFields<4, kSize, 16> codes;
};

void decode_block(const BlockIQ4_NL& block, float* values);
void decode_block(const BlockIQ4_XS& block, float* values);
void decode_block(const BlockMXFP4& block, float* values);

void encode_block(const float* values, BlockIQ4_NL& block);
void encode_block(const float* values, BlockIQ4_XS& block);
void encode_block(const float* values, BlockMXFP4& block);

}  // namespace treadle
