#include "formats/format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/sizes.h"
#include "formats/basic_blocks.h"
#include "formats/elements.h"
#include "formats/grid_blocks.h"
#include "formats/k_blocks.h"
#include "formats/table_blocks.h"

namespace treadle {
namespace {

static_assert(std::endian::native == std::endian::little, "blocks are read and written as they lie in memory");

template <class Block>
void decode_blocks(const std::byte* source, float* values, std::int64_t count) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(count) / Block::kSize; ++i) {
    Block block{};
    std::memcpy(&block, source + (i * sizeof block), sizeof block);
    decode_block(block, values + (i * Block::kSize));
  }
}

template <class Block>
void encode_blocks(const float* values, std::byte* destination, std::int64_t count) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(count) / Block::kSize; ++i) {
    Block block{};
    encode_block(values + (i * Block::kSize), block);
    std::memcpy(destination + (i * sizeof block), &block, sizeof block);
  }
}

/// `Bytes` is the size in files, which the compiler's layout of the struct must match.
template <class Block, std::int64_t Bytes>
constexpr Format describe(DType dtype, std::string_view name) {
  static_assert(sizeof(Block) == Bytes);
  Format format{dtype, name, Block::kSize, Bytes, decode_blocks<Block>, nullptr};
  if constexpr (requires(const float* values, Block block) { encode_block(values, block); }) {
    format.encode = encode_blocks<Block>;
  }
  return format;
}

constexpr std::array kFormats{
    describe<ElementF32, 4>(DType::f32, "f32"),
    describe<ElementF16, 2>(DType::f16, "f16"),
    describe<ElementBF16, 2>(DType::bf16, "bf16"),
    describe<IntegerElement<std::int8_t>, 1>(DType::i8, "i8"),
    describe<IntegerElement<std::int32_t>, 4>(DType::i32, "i32"),
    describe<IntegerElement<std::int64_t>, 8>(DType::i64, "i64"),
    describe<BlockQ4_0, 18>(DType::q4_0, "q4_0"),
    describe<BlockQ4_1, 20>(DType::q4_1, "q4_1"),
    describe<BlockQ5_0, 22>(DType::q5_0, "q5_0"),
    describe<BlockQ5_1, 24>(DType::q5_1, "q5_1"),
    describe<BlockQ8_0, 34>(DType::q8_0, "q8_0"),
    describe<BlockQ2_K, 84>(DType::q2_k, "q2_k"),
    describe<BlockQ3_K, 110>(DType::q3_k, "q3_k"),
    describe<BlockQ4_K, 144>(DType::q4_k, "q4_k"),
    describe<BlockQ5_K, 176>(DType::q5_k, "q5_k"),
    describe<BlockQ6_K, 210>(DType::q6_k, "q6_k"),
    describe<BlockIQ4_NL, 18>(DType::iq4_nl, "iq4_nl"),
    describe<BlockIQ4_XS, 136>(DType::iq4_xs, "iq4_xs"),
    describe<BlockIQ3_S, 110>(DType::iq3_s, "iq3_s"),
    describe<BlockIQ3_XXS, 98>(DType::iq3_xxs, "iq3_xxs"),
    describe<BlockIQ2_S, 82>(DType::iq2_s, "iq2_s"),
    describe<BlockIQ2_XS, 74>(DType::iq2_xs, "iq2_xs"),
    describe<BlockIQ2_XXS, 66>(DType::iq2_xxs, "iq2_xxs"),
    describe<BlockIQ1_S, 50>(DType::iq1_s, "iq1_s"),
    describe<BlockIQ1_M, 56>(DType::iq1_m, "iq1_m"),
    describe<BlockMXFP4, 17>(DType::mxfp4, "mxfp4"),
};

constexpr auto kDtypes = [] {
  std::array<DType, kFormats.size()> list{};
  for (std::size_t i = 0; i < list.size(); ++i) list[i] = static_cast<DType>(i);
  return list;
}();

static_assert(std::equal(kDtypes.begin(), kDtypes.end(), kFormats.begin(),
                         [](DType dtype, const Format& format) { return format.dtype == dtype; }),
              "the table follows the order of DType");

}  // namespace

const Format& format_of(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= kFormats.size()) fail<ValueError>("{} is not the number of a type", index);
  return kFormats[index];
}

std::int64_t stored_bytes(DType dtype, std::int64_t count) {
  const Format& format = format_of(dtype);
  if (count < 0 || count % format.block_size != 0) {
    fail<ShapeError>("{} stores whole blocks of {}, so it cannot hold {} elements", format.name, format.block_size,
                     count);
  }
  const auto bytes = checked_multiply(count / format.block_size, format.block_bytes);
  if (!bytes) fail<ShapeError>("the size of {} elements of {} overflows 64 bits", count, format.name);
  return *bytes;
}

std::span<const DType> all_dtypes() { return kDtypes; }
std::string_view name(DType dtype) { return format_of(dtype).name; }
std::int64_t block_size(DType dtype) { return format_of(dtype).block_size; }
std::int64_t block_bytes(DType dtype) { return format_of(dtype).block_bytes; }

DType parse_dtype(std::string_view text) {
  for (const Format& format : kFormats) {
    if (lower_case(text) == format.name) return format.dtype;
  }
  std::string known;
  for (const Format& format : kFormats) known.append(known.empty() ? "" : ", ").append(format.name);
  fail<ValueError>("unknown type \"{}\": use one of {}", text, known);
}

}  // namespace treadle
