#pragma once

// Packing gives a matrix of blocks the layout of panels. A block is some whole 32-bit words and, in most formats, a
// lone scale of one or two bytes at one end. The words come first: for each panel of kPanelRows rows, block by block,
// with the rows' blocks interleaved four words at a time, or singly if a block's do not come in fours. The lone scales
// follow in the same order. So neighbouring lanes, which take the rows of a panel, read neighbouring aligned vectors.
// No byte is changed. The last panel is padded with rows that nothing reads.
//
// A stack of matrices is packed as one. A packed tensor of floats, of i8, or with more than three axes, as the keys of
// a cache are, has the dense layout.

#include <cstdint>

#include "backends/gpu/calls/weight.h"
#include "backends/gpu/target.h"
#include "base/sizes.h"
#include "core/layout.h"
#include "formats/format.h"

namespace treadle::gpu {

inline bool packs_to_panels(DType dtype, const Shape& shape, const Target& target) {
  return target.repacks && is_quantized(dtype) && (shape.rank() == 2 || shape.rank() == 3);
}

inline bool is_in_panels(const Layout& layout, const Target& target) {
  return layout.packed && packs_to_panels(layout.dtype, layout.shape, target);
}

inline std::int64_t lone_scale_bytes(DType dtype) { return block_bytes(dtype) % 4; }

/// The offset of the words in a block as it is stored.
inline std::int64_t words_start(DType dtype) { return format_of(dtype).scale_at > 0 ? 0 : lone_scale_bytes(dtype); }

/// With the padding.
inline std::int64_t blocks_in_panels(DType dtype, const Shape& shape) {
  return round_up(row_count(dense_layout(dtype, shape)), kPanelRows) * (shape[-1] / block_size(dtype));
}

inline std::int64_t lone_scales_offset(DType dtype, const Shape& shape) {
  return blocks_in_panels(dtype, shape) * (block_bytes(dtype) - lone_scale_bytes(dtype));
}

inline std::int64_t packed_bytes(DType dtype, const Shape& shape, const Target& target) {
  const std::int64_t dense = extent_bytes(dense_layout(dtype, shape));
  return packs_to_panels(dtype, shape, target) ? blocks_in_panels(dtype, shape) * block_bytes(dtype) : dense;
}

/// A layout with strides that mean something: the dense one for a packed tensor.
inline Layout unpacked(const Layout& layout) {
  return layout.packed ? dense_layout(layout.dtype, layout.shape) : layout;
}

}  // namespace treadle::gpu
