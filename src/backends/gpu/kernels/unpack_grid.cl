// The formats of formats/grid_blocks.h. blocks.cl says what an unpacker defines.

/// An entry of a grid of fours.
FUNCTION u32 entry(Block block, u32 index) { return AT(u32, block.codebook, index); }

/// The half that holds weight `at` of an entry of a grid of eights.
FUNCTION u32 half_entry(Block block, u32 index, u32 at) { return entry(block, 2 * index + at / 4 % 2); }

/// `signs` are those of the eight weights around `at`. No magnitude is zero, so no byte carries into the next.
FUNCTION u32 with_signs(u32 magnitudes, u32 signs, u32 at) {
  const u32 negative = spread(signs >> at % 8);
  return (magnitudes ^ negative * 255) + negative;
}

/// Adds the bit that makes the number of set bits even. 0x6996 holds the parity of each four bits.
FUNCTION u32 even_signs(u32 seven) { return seven | (0x6996U >> ((seven ^ seven >> 4) & 15) & 1) << 7; }

/// Eight times each of -1, 0 or 1, and then 1 more or 1 less.
FUNCTION u32 shifted_ternary(u32 ternary, u32 is_negative) {
  const u32 biased = (ternary << 3 & each_byte(0xF8)) ^ each_byte(128);
  return (is_negative != 0 ? biased - each_byte(1) : biased + each_byte(1)) ^ each_byte(128);
}

FUNCTION Line odd_multiple(float unit, u32 small) { return line_of(unit * float(2 * small + 1), 0); }

#if FORMAT == DTYPE_IQ2_XXS

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 group = 2 + at / 32 * 8;
  const u32 signs = even_signs(bits_at(block, group + 4, at / 8 % 4 * 7, 7));
  return with_signs(half_entry(block, byte_at(block, group, at / 8 % 4), at), signs, at);
}

FUNCTION Line line_at(Block block, u32 at) {
  return odd_multiple(lone_f16(block) * 0.125F, bits_at(block, 6 + at / 32 * 8, 28, 4));
}

#elif FORMAT == DTYPE_IQ2_XS

#define GROUPS 2
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 both = bits_at(block, 2, at / 8 * 16, 16);
  return with_signs(half_entry(block, both & 511, at), even_signs(both >> 9), at);
}

FUNCTION Line line_at(Block block, u32 at) {
  return odd_multiple(lone_f16(block) * 0.125F, one_of(block, 66, 4, 1, at / 16));
}

#elif FORMAT == DTYPE_IQ2_S

#define GROUPS 2
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 index = byte_at(block, 2, at / 8) | one_of(block, 66, 2, 1, at / 8) << 8;
  return with_signs(half_entry(block, index, at), byte_at(block, 34, at / 8), at);
}

FUNCTION Line line_at(Block block, u32 at) {
  return odd_multiple(lone_f16(block) * 0.125F, one_of(block, 74, 4, 1, at / 16));
}

#elif FORMAT == DTYPE_IQ3_XXS

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 signs = even_signs(bits_at(block, 66 + at / 32 * 4, at / 8 % 4 * 7, 7));
  return with_signs(entry(block, byte_at(block, 2, at / 4)), signs, at);
}

FUNCTION Line line_at(Block block, u32 at) {
  return odd_multiple(lone_f16(block) * 0.25F, bits_at(block, 66 + at / 32 * 4, 28, 4));
}

#elif FORMAT == DTYPE_IQ3_S

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 index = byte_at(block, 2, at / 4) | one_of(block, 66, 1, 1, at / 4) << 8;
  return with_signs(entry(block, index), byte_at(block, 74, at / 8), at);
}

FUNCTION Line line_at(Block block, u32 at) { return odd_multiple(lone_f16(block), one_of(block, 106, 4, 1, at / 32)); }

#elif FORMAT == DTYPE_IQ1_S

#define GROUPS 1
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 group = bits_at(block, 34, at / 32 * 16, 16);
  const u32 index = byte_at(block, 2, at / 8) | (group >> at / 8 % 4 * 3 & 7) << 8;
  return shifted_ternary(half_entry(block, index, at), group >> 15);
}

FUNCTION Line line_at(Block block, u32 at) {
  return odd_multiple(lone_f16(block) * 0.125F, bits_at(block, 34, at / 32 * 16 + 12, 3));
}

#elif FORMAT == DTYPE_IQ1_M

#define GROUPS 2
#define HAS_MINS 0
FUNCTION u32 codes_at(Block block, u32 at) {
  const u32 high = one_of(block, 32, 4, 1, at / 8);
  return shifted_ternary(half_entry(block, byte_at(block, 0, at / 8) | (high & 7) << 8, at), high >> 3);
}

FUNCTION Line line_at(Block block, u32 at) {
  u32 scale = 0;
  UNROLL
  for (u32 part = 0; part < 4; ++part) scale |= bits_at(block, 48, 16 * part + 12, 4) << 4 * part;
  return odd_multiple(f16_to_float(u16(scale)) * 0.125F, bits_at(block, 48, at / 64 * 16 + at / 16 % 4 * 3, 3));
}

#endif
