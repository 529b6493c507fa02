#include "conformance/weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>

#include "base/fail.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "formats/format.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle::conformance {
namespace {

using Bytes = std::vector<std::byte>;

/// Bytes that hold the ends of the signed and unsigned codes of each width.
constexpr std::array kExtremeBytes = {std::byte{0x00}, std::byte{0xff}, std::byte{0x7f}, std::byte{0x80},
                                      std::byte{0x77}, std::byte{0x0f}, std::byte{0xf0}};

/// Writes the float fields of a block: its scale and, if it has one, the scale of its offsets.
void set_scales(DType dtype, std::byte* block, float scale, float offset_scale) {
  const auto store = [](std::byte* field, float value) { format_of(DType::f16).encode(&value, field, 1); };
  const Format& format = format_of(dtype);
  if (format.offset_scale_at) store(block + *format.offset_scale_at, offset_scale);
  if (format.scale_at) {
    store(block + *format.scale_at, scale);
  } else if (dtype == DType::iq1_m) {  // The f16 lies in the top four bits of each of the last four 16-bit words.
    std::array<std::byte, 2> half{};
    store(half.data(), scale);
    for (unsigned word = 0; word < 4; ++word) {
      std::byte& top = block[49 + 2 * word];
      top = (top & std::byte{0x0f}) | (half.at(word / 2) >> (4 * (word % 2)) << 4U);
    }
  } else if (dtype == DType::mxfp4) {
    block[0] = static_cast<std::byte>(127 + std::ilogb(scale));
  } else {
    fail<UnsupportedError>("the harness does not know where a block of {} has its scale", format.name);
  }
}

/// The values of a block under scales of 1.
std::vector<float> codes_of(DType dtype, std::byte* block) {
  set_scales(dtype, block, 1, 1);
  std::vector<float> codes(block_size(dtype));
  format_of(dtype).decode(block, codes.data(), std::ssize(codes));
  return codes;
}

void draw_scales(Random& random, DType dtype, std::byte* block, bool subnormal) {
  float largest = 1;
  for (const float code : codes_of(dtype, block)) largest = std::max(largest, std::abs(code));
  const int exponent = subnormal ? -17 : -1 - std::ilogb(largest);
  const auto draw = [&] {
    const double size = std::ldexp(random.uniform(1, 2), exponent);
    return static_cast<float>(random.one_in(2) ? size : -size);
  };
  const float scale = draw();
  set_scales(dtype, block, scale, draw());
}

/// A block whose codes have a sum far in `direction`. Climbing there byte by byte needs no knowledge of the format.
Bytes farthest_block(DType dtype, double direction) {
  Bytes block(block_bytes(dtype), std::byte{0xff});
  const auto height = [&] {
    const std::vector<float> codes = codes_of(dtype, block.data());
    return direction * std::accumulate(codes.begin(), codes.end(), 0.0);
  };
  double best = height();
  for (std::byte& byte : block) {
    for (const std::byte candidate : kExtremeBytes) {
      const std::byte kept = std::exchange(byte, candidate);
      const double reached = height();
      if (reached <= best) byte = kept;
      best = std::max(best, reached);
    }
  }
  return block;
}

Tensor scaled_blocks(Random& random, Bytes bytes, const Shape& shape, DType dtype) {
  const std::int64_t row_bytes = stored_bytes(dtype, shape[-1]);
  for (std::int64_t offset = 0; is_quantized(dtype) && offset < std::ssize(bytes); offset += block_bytes(dtype)) {
    draw_scales(random, dtype, &bytes[offset], offset / row_bytes % 7 == 6);
  }
  return from_bytes(bytes, shape, dtype, reference());
}

/// Floats made of blocks of codes, which fill(row, block) chooses, times a power of two.
template <class Fill>
Tensor coded_activations(Random& random, const Shape& shape, DType dtype, const Fill& fill) {
  std::vector<float> values(shape.count());
  const std::int64_t width = shape[-1];
  for (std::int64_t start = 0; start < std::ssize(values);) {
    const std::span<float> block(&values[start], std::min(kActivationBlock, width - start % width));
    fill(start / width, block);
    const float scale = std::ldexp(1.0F, static_cast<int>(random.integer(-9, -6)));
    for (float& value : block) value *= scale;
    start += std::ssize(block);
  }
  return encoded(values, shape, dtype);
}

}  // namespace

std::vector<DType> weight_types() {
  std::vector<DType> types;
  for (const DType dtype : all_dtypes()) {
    if (!is_integer(dtype) || dtype == DType::i8) types.push_back(dtype);
  }
  return types;
}

Tensor weights(Random& random, const Shape& shape, DType dtype) {
  if (is_float(dtype)) return floats(random, shape, dtype, 0.5);
  Bytes bytes(stored_bytes(dtype, shape.count()));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.bits());
  return scaled_blocks(random, std::move(bytes), shape, dtype);
}

Tensor extreme_weights(Random& random, const Shape& shape, DType dtype) {
  std::vector<Bytes> kinds;
  if (is_quantized(dtype)) kinds = {farthest_block(dtype, 1), farthest_block(dtype, -1)};
  for (const std::byte fill : kExtremeBytes) kinds.emplace_back(block_bytes(dtype), fill);

  Bytes bytes;
  for (std::int64_t element = 0; element < shape.count(); element += block_size(dtype)) {
    const Bytes& block = kinds[element / shape[-1] % std::ssize(kinds)];
    bytes.insert(bytes.end(), block.begin(), block.end());
  }
  return scaled_blocks(random, std::move(bytes), shape, dtype);
}

Tensor exact_activations(Random& random, const Shape& shape, DType dtype) {
  return coded_activations(random, shape, dtype, [&](std::int64_t /*row*/, std::span<float> block) {
    if (random.one_in(24)) return;
    for (float& code : block) code = static_cast<float>(random.integer(-127, 127));
    const std::int64_t peak = random.integer(0, std::ssize(block) - 1);
    block[peak] = random.one_in(2) ? 127 : -127;
  });
}

Tensor extreme_activations(Random& random, const Shape& shape, DType dtype) {
  return coded_activations(random, shape, dtype, [&](std::int64_t row, std::span<float> block) {
    for (float& code : block) code = row % 3 == 0 || (row % 3 == 2 && random.one_in(2)) ? 127 : -127;
  });
}

}  // namespace treadle::conformance
