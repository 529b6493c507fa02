#include "formats/grid_blocks.h"

#include <bit>
#include <span>

#include "formats/codebooks.h"
#include "formats/half.h"

namespace treadle {
namespace {

constexpr float kIq2Unit = 0.125F;
constexpr float kIq3XxsUnit = 0.25F;

unsigned bits_at(unsigned word, std::size_t first, unsigned count) { return (word >> first) & ((1U << count) - 1); }

/// A stored group scale s stands for 2s + 1.
float odd(unsigned stored) { return static_cast<float>((2 * stored) + 1); }

unsigned scale_of(SignsAndScale group) { return bits_at(std::bit_cast<std::uint32_t>(group), 28, 4); }

unsigned signs_of(SignsAndScale group, std::size_t eighth) {
  return kEvenSigns[bits_at(std::bit_cast<std::uint32_t>(group), 7 * eighth, 7)];
}

void write_signed(std::span<const std::uint8_t> magnitudes, unsigned signs, float scale, float* values) {
  for (std::size_t j = 0; j < magnitudes.size(); ++j) {
    const int sign = 1 - (2 * static_cast<int>(bits_at(signs, j, 1)));
    values[j] = scale * static_cast<float>(sign * magnitudes[j]);
  }
}

void write_shifted(unsigned index, bool negative_shift, float scale, float* values) {
  const float shift = negative_shift ? -0.125F : 0.125F;
  for (std::size_t j = 0; j < 8; ++j) values[j] = scale * (static_cast<float>(kIq1Grid[index][j]) + shift);
}

}  // namespace

// In each decoder, v counts the block's vectors.

void decode_block(const BlockIQ2_XXS& block, float* values) {
  const float scale = f16_to_f32(block.scale) * kIq2Unit;
  for (std::size_t v = 0; v < 32; ++v) {
    const auto& [indices, group] = block.groups[v / 4];
    write_signed(kIq2XxsGrid[indices[v % 4]], signs_of(group, v % 4), scale * odd(scale_of(group)), values + (8 * v));
  }
}

void decode_block(const BlockIQ2_XS& block, float* values) {
  const float scale = f16_to_f32(block.scale) * kIq2Unit;
  for (std::size_t v = 0; v < 32; ++v) {
    write_signed(kIq2XsGrid[bits_at(block.vectors[v], 0, 9)], kEvenSigns[bits_at(block.vectors[v], 9, 7)],
                 scale * odd(block.group_scales[v / 2]), values + (8 * v));
  }
}

void decode_block(const BlockIQ2_S& block, float* values) {
  const float scale = f16_to_f32(block.scale) * kIq2Unit;
  for (std::size_t v = 0; v < 32; ++v) {
    const int index = block.indices_low[v] + (256 * block.indices_high[v]);
    write_signed(kIq2SGrid[index], block.signs[v], scale * odd(block.group_scales[v / 2]), values + (8 * v));
  }
}

void decode_block(const BlockIQ3_XXS& block, float* values) {
  const float scale = f16_to_f32(block.scale) * kIq3XxsUnit;
  for (std::size_t v = 0; v < 64; ++v) {
    const SignsAndScale group = block.groups[v / 8];
    const unsigned signs = bits_at(signs_of(group, v / 2 % 4), v % 2 * 4, 4);
    write_signed(kIq3XxsGrid[block.indices[v]], signs, scale * odd(scale_of(group)), values + (4 * v));
  }
}

void decode_block(const BlockIQ3_S& block, float* values) {
  const float scale = f16_to_f32(block.scale);
  for (std::size_t v = 0; v < 64; ++v) {
    const int index = block.indices_low[v] + (256 * block.indices_high[v]);
    const unsigned signs = bits_at(block.signs[v / 2], v % 2 * 4, 4);
    write_signed(kIq3SGrid[index], signs, scale * odd(block.group_scales[v / 8]), values + (4 * v));
  }
}

void decode_block(const BlockIQ1_S& block, float* values) {
  const float scale = f16_to_f32(block.scale);
  for (std::size_t v = 0; v < 32; ++v) {
    const unsigned group = block.groups[v / 4];
    const unsigned index = block.indices_low[v] + (256 * bits_at(group, v % 4 * 3, 3));
    write_shifted(index, bits_at(group, 15, 1) != 0, scale * odd(bits_at(group, 12, 3)), values + (8 * v));
  }
}

void decode_block(const BlockIQ1_M& block, float* values) {
  unsigned scale_bits = 0;
  for (std::size_t w = 0; w < 4; ++w) scale_bits |= bits_at(block.scales[w], 12, 4) << (4 * w);
  const float scale = f16_to_f32(static_cast<std::uint16_t>(scale_bits));
  for (std::size_t v = 0; v < 32; ++v) {
    const unsigned index = block.indices_low[v] + (256 * bits_at(block.vectors[v], 0, 3));
    const unsigned group_scale = bits_at(block.scales[v / 8], v / 2 % 4 * 3, 3);
    write_shifted(index, bits_at(block.vectors[v], 3, 1) != 0, scale * odd(group_scale), values + (8 * v));
  }
}

}  // namespace treadle
