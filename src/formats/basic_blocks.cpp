#include "formats/basic_blocks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/group.h"
#include "formats/half.h"

namespace treadle {
namespace {

using Codes = std::array<std::uint8_t, 32>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <class Code>
void decode_centred(const std::array<Code, 32>& codes, int zero, std::uint16_t scale, float* values) {
  const float step = f16_to_f32(scale);
  for (std::size_t i = 0; i < codes.size(); ++i) values[i] = step * static_cast<float>(codes[i] - zero);
}

template <class Block>
void decode_with_offset(const Block& block, const Codes& codes, float* values) {
  const float step = f16_to_f32(block.scale);
  const float offset = f16_to_f32(block.offset);
  for (std::size_t i = 0; i < codes.size(); ++i) values[i] = (step * static_cast<float>(codes[i])) + offset;
}

// These formats are the ones to write while a model loads, so they do not search: the extreme weights go on the end
// levels, and the others are rounded under the line as it is stored.

/// For the levels [-zero, zero). Sets the block's scale and returns the codes.
Codes encode_centred(const float* values, float zero, std::uint16_t& scale) {
  const Summary summary = summarize({values, 32});
  scale = f32_to_f16(summary.in_range() ? summary.peak() / -zero : kInfinity);
  Codes codes{};
  round_to_codes({values, 32}, {-zero, zero - 1}, {f16_to_f32(scale)}, codes.data());
  return codes;
}

/// For the levels [0, highest]. Sets the block's scale and offset and returns the codes.
Codes encode_with_offset(const float* values, float highest, std::uint16_t& scale, std::uint16_t& offset) {
  const Summary summary = summarize({values, 32});
  // A scale that underflowed to zero would turn every weight into the lowest one.
  const float step = std::max((summary.high - summary.low) / highest, f16_to_f32(1));
  scale = f32_to_f16(summary.in_range() ? step : kInfinity);
  offset = f32_to_f16(summary.low);
  Codes codes{};
  round_to_codes({values, 32}, {0, highest}, {f16_to_f32(scale), f16_to_f32(offset)}, codes.data());
  return codes;
}

/// std::round in a form that baseline vectors have. Adding a full half would carry the float just below 0.5 up to 1.
std::int8_t round_half_away(float value) {
  return static_cast<std::int8_t>(value + std::copysign(0x1.FFFFFEp-2F, value));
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

void encode_block(const float* values, BlockQ4_0& block) { pack(encode_centred(values, 8, block.scale), block.codes); }

void encode_block(const float* values, BlockQ4_1& block) {
  pack(encode_with_offset(values, 15, block.scale, block.offset), block.codes);
}

void encode_block(const float* values, BlockQ5_0& block) {
  pack(encode_centred(values, 16, block.scale), block.low, block.high);
}

void encode_block(const float* values, BlockQ5_1& block) {
  pack(encode_with_offset(values, 31, block.scale, block.offset), block.low, block.high);
}

void encode_block(const float* values, BlockQ8_0& block) {
  const Summary summary = summarize({values, BlockQ8_0::kSize});
  const float scale = summary.in_range() ? std::abs(summary.peak()) / 127 : kInfinity;
  const std::uint16_t stored = f32_to_f16(scale);
  std::array<std::int8_t, BlockQ8_0::kSize> codes{};
  if (stored != 0 && stored != f32_to_f16(kInfinity)) {
    const float inverse = 1 / scale;
    for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = round_half_away(values[i] * inverse);
  }
  block = {stored, codes};
}

}  // namespace treadle
