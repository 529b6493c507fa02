#include "formats/format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <tuple>

#include "base/ascii.h"
#include "base/fail.h"
#include "base/sizes.h"
#include "formats/all_blocks.h"
#include "formats/elements.h"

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

template <class Block, std::size_t kBytes>
constexpr Format describe(StoredAs<Block, kBytes> type) {
  Format format{type.dtype, type.name, Block::kSize, kBytes, decode_blocks<Block>};
  if constexpr (requires(const float* values, Block block) { encode_block(values, block); }) {
    format.encode = encode_blocks<Block>;
  }
  if constexpr (requires { &Block::scale; }) format.scale_at = offsetof(Block, scale);
  if constexpr (requires { &Block::offset; }) format.offset_scale_at = offsetof(Block, offset);
  if constexpr (requires { &Block::min_scale; }) format.offset_scale_at = offsetof(Block, min_scale);
  return format;
}

constexpr std::tuple kElementFormats{
    StoredAs<ElementF32, 4>{DType::f32, "f32"},
    StoredAs<ElementF16, 2>{DType::f16, "f16"},
    StoredAs<ElementBF16, 2>{DType::bf16, "bf16"},
    StoredAs<IntegerElement<std::int8_t>, 1>{DType::i8, "i8"},
    StoredAs<IntegerElement<std::int32_t>, 4>{DType::i32, "i32"},
    StoredAs<IntegerElement<std::int64_t>, 8>{DType::i64, "i64"},
};

constexpr std::array kFormats = std::apply([](auto... types) { return std::array{describe(types)...}; },
                                           std::tuple_cat(kElementFormats, kBlockFormats));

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
