#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "treadle/dtype.h"

namespace treadle {

/// How one type is stored. Both functions take a count of elements, a multiple of the block size, and unaligned bytes.
struct Format {
  DType dtype;
  std::string_view name;
  std::int64_t block_size;
  std::int64_t block_bytes;
  void (*decode)(const std::byte* source, float* values, std::int64_t count);
  /// Null if the type can only be read. Integers are truncated and saturate, and NaN gives 0.
  /// A block with a weight that is not finite, or too large for its scale, decodes as NaN or infinity throughout.
  void (*encode)(const float* values, std::byte* destination, std::int64_t count);
  /// Where a block has its f16 `scale`, and its f16 `offset` or `min_scale`, in bytes, if it has such members.
  std::optional<std::int64_t> scale_at;
  std::optional<std::int64_t> offset_scale_at;
};

const Format& format_of(DType dtype);

/// The bytes of `count` elements, a multiple of the block size. Throws ShapeError if that overflows.
std::int64_t stored_bytes(DType dtype, std::int64_t count);

}  // namespace treadle
