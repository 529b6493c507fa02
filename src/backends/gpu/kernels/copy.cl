#include "backends/gpu/calls/copy.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/panels.cl"
#include "backends/gpu/kernels/take.cl"
#include "backends/gpu/kernels/view.cl"

FUNCTION void convert_element(Bytes source, i64 from, int source_type, WrittenBytes destination, i64 to, int type) {
  if (source_type == type) {
    move_element(source, from, destination, to, type);
  } else if (is_integer(type)) {
    store_integer(destination, to, type,
                  is_integer(source_type) ? load_integer(source, from, source_type)
                                          : float_to_integer(load_float(source, from, source_type)));
  } else {
    store_float(destination, to, type,
                is_integer(source_type) ? float(load_integer(source, from, source_type))
                                        : load_float(source, from, source_type));
  }
}

KERNEL void copy_elements(INPUT(source), OUTPUT(destination), CALL(CopyCall)) {
  if (GLOBAL_ITEM >= (call.ignores_live_rows != 0 ? call.source.rows : LIVE_ROWS(call.source))) return;
  convert_element(BYTES(source), row_start(call.source, GLOBAL_ITEM), call.source.dtype, WRITTEN_BYTES(destination),
                  row_start(call.destination, GLOBAL_ITEM), call.destination.dtype);
}

KERNEL void take_elements(INPUT(table), INPUT(indices), OUTPUT(destination), CALL(TakeCall)) {
  const i64 row = quotient(GLOBAL_ITEM, call.destination.width);
  if (row >= TAKEN_ROWS) return;
  const i64 from = TABLE_ROW(row);
  if (from < 0) return;
  const i64 column = GLOBAL_ITEM - row * call.destination.width;
  convert_element(BYTES(table), row_start(call.table.rows, from) + column * call.table.rows.step, call.table.rows.dtype,
                  WRITTEN_BYTES(destination), row_start(call.destination, row) + column * call.destination.step,
                  call.destination.dtype);
}

/// For float types. A group reads a tile down its columns and writes it along its rows. Between equal types, the bits
/// travel as they are.
KERNEL void transpose_floats(INPUT(source), OUTPUT(destination), CALL(TransposeCall)) {
  SHARED u32 tile[kTransposedTile][kTransposedTile + 1];
  const i64 across = (call.columns + kTransposedTile - 1) / kTransposedTile;
  const i64 down = (call.rows + kTransposedTile - 1) / kTransposedTile;
  const i64 strip = quotient(GROUP, across);
  const i64 plane = quotient(strip, down);
  const i64 first_row = (strip - plane * down) * kTransposedTile;
  const i64 first_column = (GROUP - strip * across) * kTransposedTile;
  const int source_type = call.source.starts.dtype;
  const int type = call.destination.starts.dtype;
  const bool moves_halves = source_type == type && type != DTYPE_F32;
  const int own = ITEM % kTransposedTile;

  const i64 from = row_start(call.source.starts, plane) + (first_row + own) * call.source.row_stride;
  for (int column = ITEM / kTransposedTile; column < kTransposedTile; column += GROUP_SIZE / kTransposedTile) {
    if (first_row + own >= call.rows || first_column + column >= call.columns) break;
    const i64 at = from + (first_column + column) * call.source.column_stride;
    tile[own][column] = moves_halves ? ELEMENT(u16, source, at) : as_uint(load_float(BYTES(source), at, source_type));
  }
  BARRIER();
  const i64 to = row_start(call.destination.starts, plane) + (first_column + own) * call.destination.column_stride;
  for (int row = ITEM / kTransposedTile; row < kTransposedTile; row += GROUP_SIZE / kTransposedTile) {
    if (first_row + row >= call.rows || first_column + own >= call.columns) break;
    const i64 at = to + (first_row + row) * call.destination.row_stride;
    if (moves_halves) {
      ELEMENT(u16, destination, at) = u16(tile[row][own]);
    } else {
      store_float(WRITTEN_BYTES(destination), at, type, as_float(tile[row][own]));
    }
  }
}

FUNCTION void move_bytes(Bytes source, WrittenBytes destination, u64 stored, u64 packed, int count, bool to_panels) {
  for (int i = 0; i < count; ++i)
    AT(u8, destination, (to_panels ? packed : stored) + i) = AT(u8, source, (to_panels ? stored : packed) + i);
}

/// Each item moves one block.
KERNEL void repack_blocks(INPUT(source), OUTPUT(destination), CALL(RepackCall)) {
  const i64 row = quotient(GLOBAL_ITEM, call.blocks_in_row);
  if (row >= call.rows) return;
  const u64 place = block_place(row, GLOBAL_ITEM - row * call.blocks_in_row, call.blocks_in_row);
  const i64 start = GLOBAL_ITEM * call.block_bytes;
  const u32 words = call.block_bytes / 4;
  for (u32 word = 0; word < words; ++word) {
    move_bytes(BYTES(source), WRITTEN_BYTES(destination), start + call.words_start + 4 * word,
               4 * (first_word(place, words) + word_distance(word, words)), 4, call.to_panels != 0);
  }
  const int lone_bytes = call.block_bytes % 4;
  move_bytes(BYTES(source), WRITTEN_BYTES(destination), start + (call.words_start == 0 ? 4 * words : 0),
             call.lone_scales + place * lone_bytes, lone_bytes, call.to_panels != 0);
}
