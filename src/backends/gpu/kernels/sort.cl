// A stable sort of each row's columns. Tiles are sorted in shared memory, and then merged in pairs.

#include "backends/gpu/calls/sort.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

#define SORTED_ROWS (call.sorts_dead_rows != 0 ? call.x.rows : LIVE_ROWS(call.x))

/// The column of a tile's padding, which comes after all else.
#define NO_COLUMN 0x7FFFFFFF

/// Ascending keys give the order that was asked for. `start` is the row's.
FUNCTION i64 key_at(Bytes x, const SortCall call, i64 start, i64 column) {
  const i64 index = start + column * call.x.step;
  const int dtype = call.x.dtype;
  const i64 key = is_integer(dtype) ? load_integer(x, index, dtype) : float_key(load_float(x, index, dtype));
  return call.descending != 0 ? ~key : key;
}

FUNCTION bool precedes(i64 key, i32 column, i64 other_key, i32 other_column) {
  return key < other_key || (key == other_key && column < other_column);
}

/// Notes that `column` comes at `place` of its row.
FUNCTION void store_sorted(Bytes x, WrittenBytes columns, WrittenBytes values, const SortCall call, i64 row, i64 place,
                           i32 column) {
  const i64 to = row * call.pitch + place;
  AT(i32, columns, to) = column;
  if (call.moves_values != 0) move_element(x, row_start(call.x, row) + column * call.x.step, values, to, call.x.dtype);
}

/// A place in a row.
struct Slot {
  i64 row;
  i64 place;
};

/// Numbers the places of all rows, each of which is padded to `padded_width`.
FUNCTION Slot slot_of(i64 number, i64 padded_width) {
  const i64 row = quotient(number, padded_width);
  const Slot slot = {row, number - row * padded_width};
  return slot;
}

FUNCTION i64 runs_in(i64 width, i64 run) { return quotient(width + run - 1, run); }

struct SortTile {
  i64 keys[kSortTile];
  i32 columns[kSortTile];
};

/// One stage of a bitonic network that leaves each `size` elements in order. Its first stage pairs mirror images, so
/// that every exchange goes the same way.
FUNCTION void exchange_pairs(LOCAL SortTile* tile, int size, int distance) {
  for (int pair = ITEM; pair < kSortTile / 2; pair += GROUP_SIZE) {
    const int low = 2 * pair - (pair & (distance - 1));
    const int high = low ^ (2 * distance == size ? size - 1 : distance);
    const i64 key = tile->keys[high];
    const i32 column = tile->columns[high];
    if (!precedes(key, column, tile->keys[low], tile->columns[low])) continue;
    tile->keys[high] = tile->keys[low];
    tile->columns[high] = tile->columns[low];
    tile->keys[low] = key;
    tile->columns[low] = column;
  }
}

/// A tile holds one run of a long row, or several short rows.
KERNEL void sort_tiles(INPUT(x), OUTPUT(columns), OUTPUT(values), CALL(SortCall)) {
  SHARED SortTile tile;
  const int run = int(call.run);
  const i64 rows = SORTED_ROWS;
  const i64 padded_width = runs_in(call.x.width, run) * run;
  for (int at = ITEM; at < kSortTile; at += GROUP_SIZE) {
    const Slot slot = slot_of(GROUP * kSortTile + at, padded_width);
    const bool is_real = slot.row < rows && slot.place < call.x.width;
    tile.keys[at] = is_real ? key_at(BYTES(x), call, row_start(call.x, slot.row), slot.place) : HIGHEST_KEY;
    tile.columns[at] = is_real ? i32(slot.place) : NO_COLUMN;
  }
  BARRIER();
  for (int size = 2; size <= run; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      exchange_pairs(&tile, size, distance);
      BARRIER();
    }
  }
  for (int at = ITEM; at < kSortTile; at += GROUP_SIZE) {
    const Slot slot = slot_of(GROUP * kSortTile + at, padded_width);
    if (tile.columns[at] != NO_COLUMN && (at & (run - 1)) < call.count) {
      store_sorted(BYTES(x), WRITTEN_BYTES(columns), WRITTEN_BYTES(values), call, slot.row, slot.place,
                   tile.columns[at]);
    }
  }
}

/// Each item takes a column of a sorted half, and finds by bisection how many of the other half come before it.
KERNEL void merge_runs(INPUT(x), INPUT(halves), OUTPUT(columns), OUTPUT(values), CALL(SortCall)) {
  const i64 half_run = call.run / 2;
  const i64 kept = min64(half_run, call.count);
  const Slot slot = slot_of(GLOBAL_ITEM, runs_in(call.x.width, half_run) * kept);
  const i64 own_half = quotient(slot.place, kept);
  const i64 rank = slot.place - own_half * kept;
  if (slot.row >= SORTED_ROWS || own_half * half_run + rank >= call.x.width) return;

  Bytes sorted = BYTES(halves) + 4 * slot.row * call.x.width;
  const i64 start = row_start(call.x, slot.row);
  const i32 column = AT(i32, sorted, own_half * half_run + rank);
  const i64 key = key_at(BYTES(x), call, start, column);
  const i64 others = (own_half ^ 1) * half_run;
  i64 low = 0;
  i64 high = min64(kept, call.x.width - others);
  while (low < high) {
    const i64 middle = (low + high) / 2;
    const i32 other = AT(i32, sorted, others + middle);
    if (precedes(key_at(BYTES(x), call, start, other), other, key, column)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (rank + low >= call.count) return;
  store_sorted(BYTES(x), WRITTEN_BYTES(columns), WRITTEN_BYTES(values), call, slot.row,
               own_half / 2 * call.run + rank + low, column);
}
