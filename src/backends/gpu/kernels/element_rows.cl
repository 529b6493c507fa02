// The rows of a weight of floats or of i8.

struct Row {
  Bytes first;
  i64 stride;
  i64 width;
};

FUNCTION Row row_of(Bytes data, Bytes codebook, const Weight weight, i64 index) {
  const Row row = {data + row_start(weight.rows, index) * BLOCK_BYTES, weight.rows.step, weight.rows.width};
  return row;
}

/// Asks for the steps [first, stop) of a row.
FUNCTION void prefetch_steps(Row row, i64 index, int first, int stop) {
  const int step_bytes = (HAS_FLOATS ? kFloatStep : kByteStep) * BLOCK_BYTES;
  if (IS_ALIGNED) prefetch_bytes(row.first + i64(first) * step_bytes, (stop - first) * step_bytes);
}
