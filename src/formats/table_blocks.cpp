#include "formats/table_blocks.h"

#include <bit>

#include "formats/codebooks.h"
#include "formats/half.h"

namespace treadle {
namespace {

void look_up(const std::uint8_t* codes, const std::int8_t* table, float scale, float* values) {
  for (std::size_t i = 0; i < 32; ++i) values[i] = scale * static_cast<float>(table[codes[i]]);
}

/// 2^(exponent - 128). The lowest two are subnormal.
float mxfp4_scale(unsigned exponent) {
  return std::bit_cast<float>(exponent >= 2 ? (exponent - 1) << 23U : 1U << (21 + exponent));
}

}  // namespace

void decode_block(const BlockIQ4_NL& block, float* values) {
  look_up(unpack(block.codes).data(), kIq4Values, f16_to_f32(block.scale), values);
}

void decode_block(const BlockIQ4_XS& block, float* values) {
  const auto codes = unpack(block.codes);
  const auto group_scales = unpack(block.group_scales_low, block.group_scales_high);
  for (std::size_t g = 0; g < group_scales.size(); ++g) {
    const std::size_t start = g * BlockIQ4_XS::group_size;
    const float scale = f16_to_f32(block.scale) * static_cast<float>(group_scales[g] - 32);
    look_up(&codes[start], kIq4Values, scale, values + start);
  }
}

void decode_block(const BlockMXFP4& block, float* values) {
  look_up(unpack(block.codes).data(), kMxfp4Values, mxfp4_scale(block.exponent), values);
}

}  // namespace treadle
