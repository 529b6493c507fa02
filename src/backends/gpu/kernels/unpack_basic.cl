// The formats of formats/basic_blocks.h. blocks.cl says what an unpacker defines.

/// The fifth bits are a word at `field`, and the low four follow.
FUNCTION u32 five_bit_codes(Block block, u32 field, u32 at) {
  return four_of(block, field + 4, 4, 16, at) | spread(word_at(block, field, 0) >> at) << 4;
}

#if FORMAT == DTYPE_Q4_0

#define GROUPS 1
#define HAS_MINS 0

/// Codes in the upper halves of their bytes take fewer operations to centre, and a sixteenth of the scale.
FUNCTION u32 codes_at(Block block, u32 at) {
  return (word_at(block, 2, at % 16 / 4) << (at < 16 ? 4 : 0) & each_byte(0xF0)) ^ each_byte(128);
}
FUNCTION Line line_at(Block block, u32 at) { return line_of(lone_f16(block) * 0.0625F, 0); }

#elif FORMAT == DTYPE_Q4_1

#define GROUPS 1
#define HAS_MINS 1
FUNCTION u32 codes_at(Block block, u32 at) { return four_of(block, 4, 4, 16, at); }
FUNCTION Line line_at(Block block, u32 at) { return line_of(f16_at(block, 0), f16_at(block, 2)); }

#elif FORMAT == DTYPE_Q5_0

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) { return centred(five_bit_codes(block, 2, at), 16); }
FUNCTION Line line_at(Block block, u32 at) { return line_of(lone_f16(block), 0); }

#elif FORMAT == DTYPE_Q5_1

#define GROUPS 1
#define HAS_MINS 1
FUNCTION u32 codes_at(Block block, u32 at) { return five_bit_codes(block, 4, at); }
FUNCTION Line line_at(Block block, u32 at) { return line_of(f16_at(block, 0), f16_at(block, 2)); }

#elif FORMAT == DTYPE_Q8_0

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) { return word_at(block, 2, at / 4); }
FUNCTION Line line_at(Block block, u32 at) { return line_of(lone_f16(block), 0); }

#endif
