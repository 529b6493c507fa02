// The formats of formats/table_blocks.h. blocks.cl says what an unpacker defines.

/// The codebook's entries for four of the 4-bit codes at `field`.
FUNCTION u32 looked_up(Block block, u32 field, u32 at) {
  const u32 codes = four_of(block, field, 4, 16, at);
  Bytes table = block.codebook;
  return u32(AT(u8, table, codes & 15)) | u32(AT(u8, table, codes >> 8 & 15)) << 8 |
         u32(AT(u8, table, codes >> 16 & 15)) << 16 | u32(AT(u8, table, codes >> 24)) << 24;
}

#if FORMAT == DTYPE_IQ4_NL

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) { return looked_up(block, 2, at); }
FUNCTION Line line_at(Block block, u32 at) { return line_of(lone_f16(block), 0); }

#elif FORMAT == DTYPE_IQ4_XS

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) { return looked_up(block, 8, at); }

FUNCTION Line line_at(Block block, u32 at) {
  const i32 small = i32(one_of(block, 4, 4, 1, at / 32) | one_of(block, 2, 2, 1, at / 32) << 4);
  return line_of(f16_at(block, 0) * float(small - 32), 0);
}

#elif FORMAT == DTYPE_MXFP4

#include "backends/gpu/kernels/mxfp4.cl"

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) { return looked_up(block, 1, at); }
FUNCTION Line line_at(Block block, u32 at) { return line_of(mxfp4_scale(AT(u8, block.lone_scale, 0)), 0); }

#endif
