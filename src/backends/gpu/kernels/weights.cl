// The kernels that read a weight of the type FORMAT, whose blocks have BLOCK_SIZE weights in BLOCK_BYTES bytes, with
// their words from WORDS_START. The order of these files matters: each builds on those before it.

// clang-format off
#include "backends/gpu/calls/product.h"
#include "backends/gpu/kernels/take.cl"

#define HAS_FLOATS (FORMAT <= DTYPE_BF16)

#if BLOCK_SIZE == 1
#include "backends/gpu/kernels/element_rows.cl"
#else
#include "backends/gpu/kernels/blocks.cl"
#include "backends/gpu/kernels/unpack_basic.cl"
#include "backends/gpu/kernels/unpack_k.cl"
#include "backends/gpu/kernels/unpack_table.cl"
#include "backends/gpu/kernels/unpack_grid.cl"
#include "backends/gpu/kernels/decode.cl"
#endif

#if HAS_FLOATS
#include "backends/gpu/kernels/float_steps.cl"
#else
#include "backends/gpu/kernels/byte_steps.cl"
#endif

#include "backends/gpu/kernels/product.cl"
#include "backends/gpu/kernels/product_vectors.cl"
#include "backends/gpu/kernels/product_tiles.cl"
// clang-format on
