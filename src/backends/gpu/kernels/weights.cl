// Reading a weight of the type FORMAT, whose blocks have BLOCK_SIZE weights in BLOCK_BYTES bytes, with their words from
// WORDS_START. steps/weight.h explains IS_ALIGNED and TOKENS. Each file builds on those before it.

// clang-format off
#include "backends/gpu/calls/product.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/staged.cl"
#include "backends/gpu/kernels/view.cl"

#define HAS_FLOATS (FORMAT <= DTYPE_BF16)

#if BLOCK_SIZE == 1
#include "backends/gpu/kernels/element_rows.cl"
#else
#include "backends/gpu/kernels/blocks.cl"
#include "backends/gpu/kernels/unpack_basic.cl"
#include "backends/gpu/kernels/unpack_k.cl"
#include "backends/gpu/kernels/unpack_table.cl"
#include "backends/gpu/kernels/unpack_grid.cl"
#endif

#if HAS_FLOATS
#include "backends/gpu/kernels/float_steps.cl"
#else
#include "backends/gpu/kernels/byte_steps.cl"
#endif
// clang-format on
