// Where packing puts the parts of a block that has `words` words. packing.h describes the layout.

#include "backends/gpu/calls/weight.h"

/// Counts the blocks in their packed order, which is that of the lone scales.
FUNCTION u64 block_place(u64 row, u64 block, u64 blocks_in_row) {
  return (row / kPanelRows * blocks_in_row + block) * kPanelRows + row % kPanelRows;
}

FUNCTION u32 words_together(u32 words) { return words % 4 == 0 ? 4 : 1; }

FUNCTION u64 first_word(u64 place, u32 words) {
  return (place - place % kPanelRows) * words + place % kPanelRows * words_together(words);
}

/// How many words after a block's first this one lies.
FUNCTION u32 word_distance(u32 word, u32 words) {
  const u32 within = word % words_together(words);
  return (word - within) * kPanelRows + within;
}
