#include "formats/table_blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "formats/codebooks.h"
#include "formats/half.h"
#include "formats/scale_search.h"
#include "formats/table_levels.h"

namespace treadle {
namespace {

using Codes = std::array<std::uint8_t, 32>;

constexpr std::uint8_t kMxfp4LargestCode = 7;

void look_up(const std::uint8_t* codes, const std::int8_t* table, float scale, float* values) {
  for (std::size_t i = 0; i < 32; ++i) values[i] = scale * static_cast<float>(table[codes[i]]);
}

/// 2^(exponent - 128). The lowest two are subnormal.
float mxfp4_scale(unsigned exponent) {
  return std::bit_cast<float>(exponent >= 2 ? (exponent - 1) << 23U : 1U << (21 + exponent));
}

}  // namespace

const Search& iq4_search() {
  static const LevelTable table(kIq4Values);
  static const Search search{.levels = {-127, 113, &table}, .emphasis = 0.4F, .starts = 7, .inner = -8, .outer = 10};
  return search;
}

const LevelTable& mxfp4_levels() {
  static const LevelTable table(kMxfp4Values);
  return table;
}

void decode_block(const BlockIQ4_NL& block, float* values) {
  look_up(unpack(block.codes).data(), kIq4Values, f16_to_f32(block.scale), values);
}

void decode_block(const BlockIQ4_XS& block, float* values) {
  const auto codes = unpack(block.codes);
  const auto group_scales = unpack(block.group_scales_low, block.group_scales_high);
  for (std::size_t g = 0; g < group_scales.size(); ++g) {
    const std::size_t start = g * BlockIQ4_XS::kGroupSize;
    const float scale = f16_to_f32(block.scale) * static_cast<float>(group_scales[g] - 32);
    look_up(&codes[start], kIq4Values, scale, values + start);
  }
}

void decode_block(const BlockMXFP4& block, float* values) {
  look_up(unpack(block.codes).data(), kMxfp4Values, mxfp4_scale(block.exponent), values);
}

void encode_block(const float* values, BlockIQ4_NL& block) {
  const Search& search = iq4_search();
  const Group group({values, BlockIQ4_NL::kSize}, search.levels, search.emphasis);
  block.scale = f32_to_f16(search_scale(group, search).scale);
  Codes codes{};
  group.round({f16_to_f32(block.scale)}, codes.data());
  pack(codes, block.codes);
}

void encode_block(const float* values, BlockIQ4_XS& block) {
  const SuperBlock found = search_signed_scales(values, BlockIQ4_XS::kGroupSize, 32, iq4_search());
  block.scale = found.scale;
  pack(found.biased_scales<8>(32), block.group_scales_low, block.group_scales_high);
  pack(found.codes, block.codes);
}

void encode_block(const float* values, BlockMXFP4& block) {
  const std::span<const float> weights(values, BlockMXFP4::kSize);
  Codes codes{};
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    // This is NaN to a reader that follows the MX specification, and overflows to infinity in the others.
    block.exponent = 255;
    codes.fill(kMxfp4LargestCode);
    pack(codes, block.codes);
    return;
  }

  // The first candidate puts the peak in [8, 16), where it may be clipped to 12. The second is twice as coarse.
  const Summary summary = summarize(weights);
  const int exponent = std::ilogb(std::max({-summary.low, summary.high, 8 * mxfp4_scale(0)})) - 3 + 128;

  // Exponents span all of f32, so the candidates are compared in units of the first, where squares stay in range.
  std::array<float, BlockMXFP4::kSize> scaled{};
  std::ranges::transform(weights, scaled.begin(),
                         [unit = mxfp4_scale(exponent)](float weight) { return weight / unit; });
  const Group group(scaled, {-12, 12, &mxfp4_levels()}, 0);
  const bool coarser = group.error({2}) < group.error({1});

  block.exponent = static_cast<std::uint8_t>(coarser ? exponent + 1 : exponent);
  group.round({coarser ? 2.0F : 1.0F}, codes.data());
  pack(codes, block.codes);
}

}  // namespace treadle
