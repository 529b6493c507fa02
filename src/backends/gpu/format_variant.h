#pragma once

#include <cstdint>

#include "backends/gpu/calls/product.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/source.h"

namespace treadle::gpu {

/// Whether the kernels can read this type. A new block format needs an unpacker in kernels/unpack_*.cl first.
constexpr bool has_unpacker(DType dtype) { return dtype <= DType::mxfp4; }

/// The file that multiplies a weight by batches of so many tokens, or with 0 that decodes it, and its format's macros.
inline Variant format_variant(DType dtype, std::int64_t tokens) {
  // In a larger group, an item would have too few steps of a row to pay for finding them.
  constexpr int kVectorGroupSize = 128;
  const std::vector<Define> defines = {{"FORMAT", static_cast<int>(dtype)},
                                       {"BLOCK_SIZE", block_size(dtype)},
                                       {"BLOCK_BYTES", block_bytes(dtype)},
                                       {"WORDS_START", words_start(dtype)}};
  if (tokens == 0) return {"decode.cl", defines};
  return tokens > kFewTokens ? Variant{"product_tiles.cl", defines}
                             : Variant{"product_vectors.cl", defines, kVectorGroupSize};
}

}  // namespace treadle::gpu
