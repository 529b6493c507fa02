#include "formats/k_blocks.h"

#include <algorithm>

#include "formats/half.h"
#include "formats/scale_search.h"

namespace treadle {
namespace {

using Codes = std::array<std::uint8_t, 256>;

// Tuned on GPT-2 and SmolLM2; tests/live/test_formats.py measures them.
constexpr Search kSearchQ2{.levels = {0, 3}, .emphasis = 4, .starts = 4, .inner = -0.4F, .outer = 0.6F};
constexpr Search kSearchQ3{.levels = {-4, 3}, .emphasis = 1.5F, .starts = 4, .inner = -1, .outer = 0.4F};
constexpr Search kSearchQ4{.levels = {0, 15}, .emphasis = 0.35F, .starts = 5, .inner = -0.9F, .outer = 0.6F};
constexpr Search kSearchQ5{.levels = {0, 31}, .emphasis = 0.4F, .starts = 5, .inner = -1, .outer = 0.5F};
constexpr Search kSearchQ6{.levels = {-32, 31}, .emphasis = 1.5F, .starts = 12, .inner = -6, .outer = 0.2F};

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
    const std::size_t start = g * Block::kGroupSize;
    const float step = f16_to_f32(block.scale) * static_cast<float>(scales[g]);
    const float min = f16_to_f32(block.min_scale) * static_cast<float>(mins[g]);
    for (std::size_t i = 0; i < Block::kGroupSize; ++i)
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

ScalesAndMins pack_six_bits(const SuperBlock& found) {
  ScalesAndMins packed{};
  for (std::size_t g = 0; g < 4; ++g) {
    const int upper_scale = found.group_scales[4 + g];
    const int upper_min = found.group_mins[4 + g];
    packed.bytes[g] = static_cast<std::uint8_t>(found.group_scales[g] | (upper_scale >> 4 << 6));
    packed.bytes[4 + g] = static_cast<std::uint8_t>(found.group_mins[g] | (upper_min >> 4 << 6));
    packed.bytes[8 + g] = static_cast<std::uint8_t>((upper_scale & 15) | ((upper_min & 15) << 4));
  }
  return packed;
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

void encode_block(const float* values, BlockQ2_K& block) {
  const SuperBlock found = search_scales_and_mins(values, BlockQ2_K::kGroupSize, 16, kSearchQ2);
  block = {.scale = found.scale, .min_scale = found.min_scale};
  for (std::size_t g = 0; g < block.groups.size(); ++g) {
    block.groups[g] = static_cast<std::uint8_t>(found.group_scales[g] + (16 * found.group_mins[g]));
  }
  pack(found.codes, block.codes);
}

void encode_block(const float* values, BlockQ3_K& block) {
  const SuperBlock found = search_signed_scales(values, BlockQ3_K::kGroupSize, 32, kSearchQ3);
  block.scale = found.scale;
  pack(found.biased_scales<16>(32), block.group_scales_low, block.group_scales_high);
  pack(found.codes, block.low, block.high);
}

void encode_block(const float* values, BlockQ4_K& block) {
  const SuperBlock found = search_scales_and_mins(values, BlockQ4_K::kGroupSize, 64, kSearchQ4);
  block = {found.scale, found.min_scale, pack_six_bits(found)};
  pack(found.codes, block.codes);
}

void encode_block(const float* values, BlockQ5_K& block) {
  const SuperBlock found = search_scales_and_mins(values, BlockQ5_K::kGroupSize, 64, kSearchQ5);
  block = {found.scale, found.min_scale, pack_six_bits(found)};
  pack(found.codes, block.low, block.high);
}

void encode_block(const float* values, BlockQ6_K& block) {
  const SuperBlock found = search_signed_scales(values, BlockQ6_K::kGroupSize, 128, kSearchQ6);
  block.scale = found.scale;
  std::ranges::copy(found.group_scales, block.group_scales.begin());
  pack(found.codes, block.low, block.high);
}

}  // namespace treadle
