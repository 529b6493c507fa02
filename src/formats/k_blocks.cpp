#include "formats/k_blocks.h"

#include "formats/half.h"

namespace treadle {
namespace {

using Codes = std::array<std::uint8_t, 256>;

/// Weight i of group g is (scale * (group_scales[g] - scale_zero)) * (codes[i] - code_zero).
template <class GroupScale>
void decode_centred(const Codes& codes, int code_zero, const std::array<GroupScale, 16>& group_scales, int scale_zero,
                    float scale, float* values) {
  for (std::size_t g = 0; g < 16; ++g) {
    const float step = scale * static_cast<float>(group_scales[g] - scale_zero);
    for (std::size_t i = 0; i < 16; ++i)
      values[(16 * g) + i] = step * static_cast<float>(codes[(16 * g) + i] - code_zero);
  }
}

template <class Block, class PerGroup>
void decode_with_mins(const Block& block, const Codes& codes, const PerGroup& scales, const PerGroup& mins,
                      float* values) {
  for (std::size_t g = 0; g < scales.size(); ++g) {
    const std::size_t start = g * Block::group_size;
    const float step = f16_to_f32(block.scale) * static_cast<float>(scales[g]);
    const float min = f16_to_f32(block.min_scale) * static_cast<float>(mins[g]);
    for (std::size_t i = 0; i < Block::group_size; ++i)
      values[start + i] = (step * static_cast<float>(codes[start + i])) - min;
  }
}

/// The scales (`which` is 0) or the mins (1).
ScalesAndMins::Unpacked unpack_six_bits(const ScalesAndMins& packed, std::size_t which) {
  ScalesAndMins::Unpacked fields{};
  for (std::size_t g = 0; g < 4; ++g) {
    const unsigned shared = packed.bytes[(4 * which) + g];
    const unsigned low = (unsigned{packed.bytes[8 + g]} >> (4 * which)) & 15U;
    fields[g] = static_cast<std::uint8_t>(shared & 63U);
    fields[4 + g] = static_cast<std::uint8_t>((shared >> 6U << 4U) | low);
  }
  return fields;
}

}  // namespace

ScalesAndMins::Unpacked ScalesAndMins::scales() const { return unpack_six_bits(*this, 0); }
ScalesAndMins::Unpacked ScalesAndMins::mins() const { return unpack_six_bits(*this, 1); }

void decode_block(const BlockQ2_K& block, float* values) {
  std::array<std::uint8_t, 16> scales{};
  std::array<std::uint8_t, 16> mins{};
  for (std::size_t g = 0; g < 16; ++g) {
    scales[g] = block.groups[g] % 16;
    mins[g] = block.groups[g] / 16;
  }
  decode_with_mins(block, unpack(block.codes), scales, mins, values);
}

void decode_block(const BlockQ3_K& block, float* values) {
  const auto group_scales = unpack(block.group_scales_low, block.group_scales_high);
  decode_centred(unpack(block.low, block.high), 4, group_scales, 32, f16_to_f32(block.scale), values);
}

void decode_block(const BlockQ4_K& block, float* values) {
  decode_with_mins(block, unpack(block.codes), block.groups.scales(), block.groups.mins(), values);
}

void decode_block(const BlockQ5_K& block, float* values) {
  decode_with_mins(block, unpack(block.low, block.high), block.groups.scales(), block.groups.mins(), values);
}

void decode_block(const BlockQ6_K& block, float* values) {
  decode_centred(unpack(block.low, block.high), 32, block.group_scales, 0, f16_to_f32(block.scale), values);
}

}  // namespace treadle
