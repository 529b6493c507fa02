#include "backends/gpu/kernels/take.cl"
#include "backends/gpu/kernels/weights.cl"

/// Each item decodes four weights.
KERNEL void take_blocks(INPUT(table), INPUT(codebook), INPUT(indices), OUTPUT(destination), CALL(TakeCall)) {
  const i64 row = quotient(GLOBAL_ITEM, call.destination.width / 4);
  if (row >= TAKEN_ROWS) return;
  const i64 from = TABLE_ROW(row);
  if (from < 0) return;

  const i64 column = 4 * GLOBAL_ITEM - row * call.destination.width;
  const Block block = block_of(row_of(BYTES(table), BYTES(codebook), call.table, from), column / BLOCK_SIZE);
  const u32 at = u32(column) % BLOCK_SIZE / 4 * 4;
  const u32 codes = codes_at(block, at);
  const Line line = line_at(block, at);
  const i64 start = row_start(call.destination, row);
  for (int i = 0; i < 4; ++i) {
    const float scaled = line.scale * float(signed_byte(codes, i));
    store_float(WRITTEN_BYTES(destination), start + (column + i) * call.destination.step, call.destination.dtype,
                HAS_MINS != 0 ? scaled + line.min : scaled);
  }
}
