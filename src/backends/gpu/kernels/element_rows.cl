// The rows of a weight of floats or of i8.

struct Row {
  GLOBAL const u8* first;
  i64 stride;
  i64 width;
};

FUNCTION Row row_of(GLOBAL const u8* data, GLOBAL const u8* codebook, const Weight weight, i64 index) {
  const Row row = {data + row_start(weight.rows, index) * BLOCK_BYTES, weight.rows.step, weight.rows.width};
  return row;
}

/// Asks for the steps [first, stop) of a row.
FUNCTION void prefetch_steps(Row row, i64 index, int first, int stop) {
  const int step_bytes = (HAS_FLOATS ? kFloatStep : kByteStep) * BLOCK_BYTES;
  if (IS_ALIGNED) prefetch_bytes(row.first + (i64)first * step_bytes, (stop - first) * step_bytes);
}

/// The 16 bytes at this place of an aligned row.
FUNCTION void load_vector(Row row, i64 index, u32* words) {
  const uint4 four = ((GLOBAL const uint4*)row.first)[index];
  words[0] = four.x;
  words[1] = four.y;
  words[2] = four.z;
  words[3] = four.w;
}
