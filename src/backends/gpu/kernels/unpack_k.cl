// The formats of formats/k_blocks.h. blocks.cl says what an unpacker defines.

/// A group's scale (`which` is 0) or min (1), from the ScalesAndMins at offset 4.
FUNCTION float six_bits(Block block, u32 which, u32 group) {
  const u32 first = word_at(block, 4, which);
  const u32 last = (word_at(block, 4, 2) >> 4 * which & each_byte(0x0F)) | (first >> 2 & each_byte(0x30));
  return float((group < 4 ? first : last) >> group % 4 * 8 & 63);
}

FUNCTION Line scale_and_min(Block block, u32 at) {
  return line_of(f16_at(block, 0) * six_bits(block, 0, at / 32), -f16_at(block, 2) * six_bits(block, 1, at / 32));
}

#if FORMAT == DTYPE_Q2_K

#define GROUPS 2
#define HAS_MINS 1
FUNCTION u32 codes_at(Block block, u32 at) { return four_of(block, 16, 2, 32, at); }

FUNCTION Line line_at(Block block, u32 at) {
  const u32 both = byte_at(block, 0, at / 16);
  return line_of(f16_at(block, 80) * float(both & 15), -f16_at(block, 82) * float(both >> 4));
}

#elif FORMAT == DTYPE_Q3_K

#define GROUPS 2
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  return centred(four_of(block, 32, 2, 32, at) | four_of(block, 0, 1, 32, at) << 2, 4);
}

FUNCTION Line line_at(Block block, u32 at) {
  const i32 small = i32(one_of(block, 96, 4, 8, at / 16) | one_of(block, 104, 2, 4, at / 16) << 4);
  return line_of(lone_f16(block) * float(small - 32), 0);
}

#elif FORMAT == DTYPE_Q4_K

#define GROUPS 1
#define HAS_MINS 1
FUNCTION u32 codes_at(Block block, u32 at) { return four_of(block, 16, 4, 32, at); }
FUNCTION Line line_at(Block block, u32 at) { return scale_and_min(block, at); }

#elif FORMAT == DTYPE_Q5_K

#define GROUPS 1
#define HAS_MINS 1
FUNCTION u32 codes_at(Block block, u32 at) {
  return four_of(block, 48, 4, 32, at) | four_of(block, 16, 1, 32, at) << 4;
}
FUNCTION Line line_at(Block block, u32 at) { return scale_and_min(block, at); }

#elif FORMAT == DTYPE_Q6_K

#define GROUPS 2
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  return centred(four_of(block, 0, 4, 64, at) | four_of(block, 128, 2, 32, at) << 4, 32);
}

FUNCTION Line line_at(Block block, u32 at) {
  return line_of(lone_f16(block) * float(signed_byte(byte_at(block, 192, at / 16), 0)), 0);
}

#endif
