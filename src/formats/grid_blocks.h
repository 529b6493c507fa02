#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formats/bit_fields.h"

// Blocks of 256 weights in which each index picks a vector of 4 or 8 weights from a grid in formats/codebooks.h.
// `scale` is f16, and s stands for the small integer scale of a weight's group.
//
// The IQ2 and IQ3 grids hold magnitudes. Each 8 weights have a byte of signs, whose bit j is set if weight j is
// negative. Some formats store only 7 of the bits, and `kEvenSigns` restores the eighth.

namespace treadle {

/// The signs and the scale of a group of 32 weights, as a little-endian 32-bit word: bits 7k to 7k + 6 index
/// `kEvenSigns` for weights 8k to 8k + 7, and the top four bits are s.
struct SignsAndScale {
  std::array<std::uint8_t, 4> bytes;
};

/// A weight is scale * (2s + 1) / 8 times its signed element of kIq2XxsGrid.
struct BlockIQ2_XXS {
  static constexpr std::size_t kSize = 256;
  struct Group {
    std::array<std::uint8_t, 4> indices;
    SignsAndScale signs_and_scale;
  };
  std::uint16_t scale;
  std::array<Group, 8> groups;
};

/// A weight is scale * (2s + 1) / 8 times its signed element of kIq2XsGrid, in groups of 16.
struct BlockIQ2_XS {
  static constexpr std::size_t kSize = 256;
  std::uint16_t scale;
  std::array<std::uint16_t, 32> vectors;  ///< The low 9 bits index the grid, and the top 7 `kEvenSigns`.
  BitFields<4, 16> group_scales;
};

/// A weight is scale * (2s + 1) / 8 times its signed element of kIq2SGrid, in groups of 16.
struct BlockIQ2_S {
  static constexpr std::size_t kSize = 256;
  std::uint16_t scale;
  std::array<std::uint8_t, 32> indices_low;
  std::array<std::uint8_t, 32> signs;
  BitFields<2, 32> indices_high;  ///< Bits 8 and 9 of each index.
  BitFields<4, 16> group_scales;
};

/// A weight is scale * (2s + 1) / 4 times its signed element of kIq3XxsGrid, in groups of 32.
struct BlockIQ3_XXS {
  static constexpr std::size_t kSize = 256;
  std::uint16_t scale;
  std::array<std::uint8_t, 64> indices;
  std::array<SignsAndScale, 8> groups;
};

/// A weight is scale * (2s + 1) times its signed element of kIq3SGrid, in groups of 32.
struct BlockIQ3_S {
  static constexpr std::size_t kSize = 256;
  std::uint16_t scale;
  std::array<std::uint8_t, 64> indices_low;
  BitFields<1, 64> indices_high;  ///< Bit 8 of each index.
  std::array<std::uint8_t, 32> signs;
  BitFields<4, 8> group_scales;
};

/// A weight is scale * (2s + 1) * (its element of kIq1Grid + shift), in groups of 32. The shift is 1/8 or -1/8.
struct BlockIQ1_S {
  static constexpr std::size_t kSize = 256;
  std::uint16_t scale;
  std::array<std::uint8_t, 32> indices_low;
  /// Bits 3k to 3k + 2 are bits 8 to 10 of the group's index k, bits 12 to 14 are s, and bit 15 is set if the shift is
  /// negative.
  std::array<std::uint16_t, 8> groups;
};

/// The weights of IQ1_S, but with a shift for each vector and groups of 16.
struct BlockIQ1_M {
  static constexpr std::size_t kSize = 256;
  std::array<std::uint8_t, 32> indices_low;
  /// The low three bits are bits 8 to 10 of the vector's index, and the fourth is set if its shift is negative.
  BitFields<4, 32> vectors;
  /// In word w, bits 3k to 3k + 2 are s of group 4w + k, and the top four are bits 4w to 4w + 3 of the f16 scale.
  std::array<std::uint16_t, 4> scales;
};

void decode_block(const BlockIQ2_XXS& block, float* values);
void decode_block(const BlockIQ2_XS& block, float* values);
void decode_block(const BlockIQ2_S& block, float* values);
void decode_block(const BlockIQ3_XXS& block, float* values);
void decode_block(const BlockIQ3_S& block, float* values);
void decode_block(const BlockIQ1_S& block, float* values);
void decode_block(const BlockIQ1_M& block, float* values);

}  // namespace treadle
