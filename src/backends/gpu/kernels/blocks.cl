// Reading the fields of a block of the variant's format, as stored or from a panel. A field is named by its offset in
// the struct of formats/. Unpackers are written in these, and each defines:
//
//   GROUPS                                how many groups a step of 32 weights has: 1 or 2
//   HAS_MINS
//   u32 codes_at(Block block, u32 at)     weights `at` to `at` + 3 of the block, as signed bytes
//   Line line_at(Block block, u32 at)     that of the group that holds weight `at`

#include "backends/gpu/kernels/panels.cl"

#define WORDS (BLOCK_BYTES / 4)
#define LONE_SCALE_BYTES (BLOCK_BYTES % 4)

/// A weight is scale * code + min.
struct Line {
  float scale;
  float min;
};

struct Block {
  Bytes words;
  Bytes lone_scale;
  Bytes codebook;
};

/// A row is given by its first block.
typedef Block Row;

FUNCTION Row row_of(Bytes data, Bytes codebook, const Weight weight, i64 row) {
  Row first = {data, data, codebook};
  if (IS_ALIGNED) {
    const u64 place = block_place(row, 0, u64(weight.rows.width) / BLOCK_SIZE);
    first.words += 4 * first_word(place, WORDS);
    first.lone_scale += weight.lone_scales + place * LONE_SCALE_BYTES;
  } else {
    const i64 start = row_start(weight.rows, row) / BLOCK_SIZE * BLOCK_BYTES;
    first.words += start + WORDS_START;
    first.lone_scale += start + (WORDS_START == 0 ? 4 * WORDS : 0);
  }
  return first;
}

FUNCTION Block block_of(Row row, u64 block) {
  row.words += block * (IS_ALIGNED ? kPanelRows * 4 * WORDS : BLOCK_BYTES);
  row.lone_scale += block * (IS_ALIGNED ? kPanelRows * LONE_SCALE_BYTES : BLOCK_BYTES);
  return row;
}

/// Asks for the steps [first, stop) of the weight's row `index`. The first row of a panel asks for all eight.
FUNCTION void prefetch_steps(Row row, i64 index, int first, int stop) {
  if (!IS_ALIGNED || u32(index) % kPanelRows != 0) return;
  const int blocks = (stop - first) / (BLOCK_SIZE / kByteStep);
  const Block start = block_of(row, first / (BLOCK_SIZE / kByteStep));
  prefetch_bytes(start.words, blocks * kPanelRows * 4 * WORDS);
  if (LONE_SCALE_BYTES == 2) prefetch_bytes(start.lone_scale, blocks * kPanelRows * LONE_SCALE_BYTES);
}

FUNCTION u32 word_of(Block block, u32 word) {
  if (IS_ALIGNED) {
    if (words_together(WORDS) == 1) return AT(u32, block.words, word_distance(word, WORDS));
    // A compiler may merge the loads of one vector's words.
    const uint4 four = AT(uint4, block.words, word / 4 * kPanelRows);
    return word % 4 < 2 ? (word % 2 == 0 ? four.x : four.y) : (word % 2 == 0 ? four.z : four.w);
  }
  if (LONE_SCALE_BYTES == 0) return AT(u32, block.words, word);
  if (LONE_SCALE_BYTES == 2) {
    return u32(AT(u16, block.words, 2 * word)) | u32(AT(u16, block.words, 2 * word + 1)) << 16;
  }
  Bytes bytes = block.words + 4 * word;
  return u32(AT(u8, bytes, 0)) | u32(AT(u8, bytes, 1)) << 8 | u32(AT(u8, bytes, 2)) << 16 |
         u32(AT(u8, bytes, 3)) << 24;
}

/// Word `index` of a field that starts with a word.
FUNCTION u32 word_at(Block block, u32 field, u32 index) { return word_of(block, (field - WORDS_START) / 4 + index); }

/// Up to 16 bits, counted from the start of a field. They lie in one word.
FUNCTION u32 bits_at(Block block, u32 field, u32 first, u32 count) {
  const u32 bit = 8 * (field - WORDS_START) + first;
  return word_of(block, bit / 32) >> bit % 32 & ((1U << count) - 1);
}

FUNCTION u32 byte_at(Block block, u32 field, u32 index) { return bits_at(block, field, 8 * index, 8); }
FUNCTION float f16_at(Block block, u32 field) { return f16_to_float(u16(bits_at(block, field, 0, 16))); }
FUNCTION float lone_f16(Block block) { return f16_to_float(AT(u16, block.lone_scale, 0)); }

FUNCTION u32 each_byte(u32 byte) { return byte * 0x01010101U; }

/// Element `index` of BitFields<bits, Count, run>.
FUNCTION u32 one_of(Block block, u32 field, u32 bits, u32 run, u32 index) {
  const u32 layers = 8 / bits;
  return bits_at(block, field, 8 * (index / (run * layers) * run + index % run) + index / run % layers * bits, bits);
}

/// The same for the four elements from `index`, as bytes. Both `index` and `run` are multiples of 4.
FUNCTION u32 four_of(Block block, u32 field, u32 bits, u32 run, u32 index) {
  const u32 layers = 8 / bits;
  const u32 word = word_at(block, field, index / (run * layers) * (run / 4) + index % run / 4);
  return word >> (index / run % layers * bits) & each_byte((1U << bits) - 1);
}

/// The lowest four bits, one in each byte.
FUNCTION u32 spread(u32 bits) { return (bits & 15) * 0x00204081U & each_byte(1); }

/// Unsigned codes less `zero`, as signed bytes.
FUNCTION u32 centred(u32 codes, u32 zero) { return (codes + each_byte(128 - zero)) ^ each_byte(128); }

FUNCTION Line line_of(float scale, float min) {
  const Line line = {scale, min};
  return line;
}
