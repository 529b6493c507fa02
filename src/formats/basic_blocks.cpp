#include "formats/basic_blocks.h"

#include <algorithm>
#include <cmath>

#include "formats/half.h"

namespace treadle {
namespace {

template <class Code>
void decode_centred(const std::array<Code, 32>& codes, int zero, std::uint16_t scale, float* values) {
  const float step = f16_to_f32(scale);
  for (std::size_t i = 0; i < codes.size(); ++i) values[i] = step * static_cast<float>(codes[i] - zero);
}

template <class Block>
void decode_with_offset(const Block& block, const std::array<std::uint8_t, 32>& codes, float* values) {
  const float step = f16_to_f32(block.scale);
  const float offset = f16_to_f32(block.offset);
  for (std::size_t i = 0; i < codes.size(); ++i) values[i] = (step * static_cast<float>(codes[i])) + offset;
}

/// The value of the largest magnitude, or NaN if there is one.
float peak_of(const float* values) {
  float peak = 0;
  for (std::size_t i = 0; i < 32; ++i) {
    if (std::abs(values[i]) > std::abs(peak) || std::isnan(values[i])) peak = values[i];
  }
  return peak;
}

}  // namespace

void decode_block(const BlockQ4_0& block, float* values) {
  decode_centred(unpack(block.codes), 8, block.scale, values);
}

void decode_block(const BlockQ4_1& block, float* values) { decode_with_offset(block, unpack(block.codes), values); }

void decode_block(const BlockQ5_0& block, float* values) {
  decode_centred(unpack(block.low, block.high), 16, block.scale, values);
}

void decode_block(const BlockQ5_1& block, float* values) {
  decode_with_offset(block, unpack(block.low, block.high), values);
}

void decode_block(const BlockQ8_0& block, float* values) { decode_centred(block.codes, 0, block.scale, values); }

void encode_block(const float* values, BlockQ4_0& block) {
  const float scale = peak_of(values) / -8;
  block = {.scale = f32_to_f16(scale)};
  if (!std::isnormal(f16_to_f32(block.scale))) return;
  std::array<std::uint8_t, 32> codes{};
  for (std::size_t i = 0; i < 32; ++i)
    codes[i] = static_cast<std::uint8_t>(std::min((values[i] / scale) + 8.5F, 15.0F));
  pack(codes, block.codes);
}

void encode_block(const float* values, BlockQ8_0& block) {
  const float scale = std::abs(peak_of(values)) / 127;
  block = {.scale = f32_to_f16(scale)};
  if (!std::isnormal(f16_to_f32(block.scale))) return;
  for (std::size_t i = 0; i < 32; ++i) block.codes[i] = static_cast<std::int8_t>(std::round(values[i] * (1 / scale)));
}

}  // namespace treadle
