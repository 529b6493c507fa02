// The two products of attention, and the online softmax between them, on tiles that the 256 items of a group share.
// Each subgroup takes 16 rows, fragment by fragment. Only this file knows which elements an item holds.
//
// Every item must make the same calls. A function with barriers ends in one, and leaves TileMemory free. Its loops run
// at least once, as PoCL copies all the code that follows a barrier which may be skipped.

#include "backends/gpu/kernels/attention_basics.cl"
#include "backends/gpu/kernels/fragments.cl"

enum {
  /// So many subgroups take the fragments of the same rows in turn, and so many items hold parts of a row.
  kSubgroupsAcross = SUBGROUPS * FRAGMENT_ROWS / kAttentionTile,
  kItemsAcross = GROUP_SIZE * DOT_ROWS / kAttentionTile,
  /// An item holds so many rows of a tile, and of each so many columns, or so many channels of a slab.
  kOwnRows = DOT_ROWS,
  kOwnColumns = kAttentionTile / kItemsAcross,
  kOwnChannels = kSlabChannels / kItemsAcross,
  /// How many float4 are staged at a time. They are some channels of all rows, or all channels of some rows.
  kStagedFours = 2 * GROUP_SIZE,
  kDepthFours = kStagedFours / kAttentionTile,
  kSlabFours = kSlabChannels / 4,
  kStagedRows = kStagedFours / kSlabFours,
  /// The lengths of padded rows, which start in different banks.
  kDepthPitch = kDepthFours + 1,
  kSlabPitch = kSlabFours + 2,
  kWeightPitch = kAttentionTile + 4
};

struct TileMemory {
  float4 left[kAttentionTile * kWeightPitch / 4];
  float4 right[kAttentionTile * kDepthPitch];
};

#include "backends/gpu/kernels/attention_sums.cl"

FUNCTION int first_own_row(void) { return SUBGROUP / kSubgroupsAcross * FRAGMENT_ROWS; }
FUNCTION int first_column_of(int fragment) {
  return (fragment * kSubgroupsAcross + SUBGROUP % kSubgroupsAcross) * FRAGMENT_COLUMNS;
}

FUNCTION int own_row(int i) { return first_own_row() + row_of_dot(i * DOT_COLUMNS); }
FUNCTION int own_column(int j) { return first_column_of(j / DOT_COLUMNS) + column_of_dot(j % DOT_COLUMNS); }
FUNCTION int own_channel(int j) { return own_column(j); }

/// Adds the product of two fragments to an item's elements of a Tile or a Slab.
#define ADD_FRAGMENT(sums, fragment, rows, columns, exact)                                                      \
  {                                                                                                             \
    float dots[4];                                                                                              \
    FOR_OWN(dot, 4) { dots[dot] = (sums).at[dot / DOT_COLUMNS][(fragment) * DOT_COLUMNS + dot % DOT_COLUMNS]; } \
    multiply_floats(rows, columns, exact, dots);                                                                \
    FOR_OWN(dot, 4) { (sums).at[dot / DOT_COLUMNS][(fragment) * DOT_COLUMNS + dot % DOT_COLUMNS] = dots[dot]; } \
  }

FUNCTION int exactness_of(const HeadRows columns) {
  return columns.dtype == DTYPE_F16 || columns.dtype == DTYPE_BF16 ? kColumnsExact : kNeitherExact;
}

/// An item's part of kStagedFours float4. It is fetched a round before it is staged.
struct Fetched {
  uint4 bits;
  uint4 other_bits;
};

/// Each row gives `fours` of them.
FUNCTION Fetched fetch_rows(const HeadRows rows, LOCAL const i64* starts, i64 first_channel, int fours) {
  const i64 channel = first_channel + 4 * (ITEM % fours);
  const Fetched fetched = {fetch_four(rows, starts[ITEM / fours], channel),
                           fetch_four(rows, starts[(ITEM + GROUP_SIZE) / fours], channel)};
  return fetched;
}

/// To rows that lie `pitch` apart.
FUNCTION void stage_rows(const Fetched fetched, int dtype, int fours, LOCAL float4* to, int pitch) {
  to[ITEM / fours * pitch + ITEM % fours] = widen_four(fetched.bits, dtype);
  to[(ITEM + GROUP_SIZE) / fours * pitch + ITEM % fours] = widen_four(fetched.other_bits, dtype);
}

/// Eight channels of staged rows.
FUNCTION Lines staged_lines(LOCAL const float4* staged, int first_row, int eight) {
  return lines_from(staged + first_row * kDepthPitch + 2 * eight, 4 * kDepthPitch, 4, 1);
}

/// The dot product of each left row with each right row.
FUNCTION void multiply_rows(LOCAL TileMemory* memory, const HeadRows left, LOCAL const i64* left_starts,
                            const HeadRows right, LOCAL const i64* right_starts, Tile* products) {
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnColumns) { products->at[i][j] = 0; }
  }
  i64 first = 0;
  Fetched next_left = fetch_rows(left, left_starts, first, kDepthFours);
  Fetched next_right = fetch_rows(right, right_starts, first, kDepthFours);
  do {
    stage_rows(next_left, left.dtype, kDepthFours, memory->left, kDepthPitch);
    stage_rows(next_right, right.dtype, kDepthFours, memory->right, kDepthPitch);
    first += 4 * kDepthFours;
    next_left = fetch_rows(left, left_starts, first, kDepthFours);
    next_right = fetch_rows(right, right_starts, first, kDepthFours);
    BARRIER();
    FOR_OWN(eight, kDepthFours / 2) {
      const Rows rows = rows_at(staged_lines(memory->left, first_own_row(), eight));
      FOR_OWN(fragment, kOwnColumns / DOT_COLUMNS) {
        const Columns columns = columns_at(staged_lines(memory->right, first_column_of(fragment), eight));
        ADD_FRAGMENT(*products, fragment, rows, columns, exactness_of(right));
      }
    }
    BARRIER();
  } while (first < left.width);
}

/// Puts a tile where, after a barrier, shared_element() finds all of it.
FUNCTION void share_tile(LOCAL TileMemory* memory, const Tile* tile) {
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnColumns) {
      ((LOCAL float*)memory->left)[own_row(i) * kWeightPitch + own_column(j)] = tile->at[i][j];
    }
  }
}

FUNCTION float shared_element(LOCAL const TileMemory* memory, int row, int column) {
  return ((LOCAL const float*)memory->left)[row * kWeightPitch + column];
}

/// The staged rows, times the weights of the shared tile from column `first`, in the slab's first `width` channels.
FUNCTION void weigh_staged_rows(LOCAL const TileMemory* memory, int first, i64 width, int exact, Slab* sums) {
  clear_slab(sums);
  FOR_OWN(part, 2) {
    if (part * kSlabChannels / 2 >= width) continue;
    FOR_OWN(eight, kStagedRows / 8) {
      LOCAL const float* weights =
          (LOCAL const float*)memory->left + first_own_row() * kWeightPitch + first + 8 * eight;
      const Rows rows = rows_at(lines_from(weights, kWeightPitch, 4, 1));
      FOR_OWN(within, kOwnChannels / DOT_COLUMNS / 2) {
        const int fragment = part * kOwnChannels / DOT_COLUMNS / 2 + within;
        LOCAL const float* values = (LOCAL const float*)(memory->right + 8 * eight * kSlabPitch);
        const Columns columns =
            columns_at(lines_from(values + first_column_of(fragment), 1, 16 * kSlabPitch, 4 * kSlabPitch));
        ADD_FRAGMENT(*sums, fragment, rows, columns, exact);
      }
    }
  }
}

/// The same by one item, where a weight of 0 adds nothing.
FUNCTION void weigh_staged_rows_singly(LOCAL const TileMemory* memory, int first, Slab* sums) {
  clear_slab(sums);
  NEVER_UNROLL
  for (int row = 0; row < kStagedRows; ++row) {
    LOCAL const float* values = (LOCAL const float*)(memory->right + row * kSlabPitch);
    FOR_OWN(i, kOwnRows) {
      const float weight = shared_element(memory, own_row(i), first + row);
      if (weight == 0) continue;
      FOR_OWN(j, kOwnChannels) { sums->at[i][j] = fma(weight, values[own_channel(j)], sums->at[i][j]); }
    }
  }
}

FUNCTION bool has_nan(const Slab* slab) {
  float total = 0;
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnChannels) { total += slab->at[i][j]; }
  }
  return total != total;
}

/// Adds to each row of the slab the given rows, one for each column of the tile, times their weights. A hidden row that
/// is not finite spoils no sum.
FUNCTION void add_weighted_rows(LOCAL TileMemory* memory, const Tile* weights, const HeadRows rows,
                                LOCAL const i64* starts, i64 first_channel, Slab* sums) {
  share_tile(memory, weights);
  int first = 0;
  Fetched next = fetch_rows(rows, starts, first_channel, kSlabFours);
  do {
    stage_rows(next, rows.dtype, kSlabFours, memory->right, kSlabPitch);
    if (first + kStagedRows < kAttentionTile) {
      next = fetch_rows(rows, starts + first + kStagedRows, first_channel, kSlabFours);
    }
    BARRIER();
    Slab added;
    weigh_staged_rows(memory, first, rows.width - first_channel, exactness_of(rows), &added);
    if (has_nan(&added)) weigh_staged_rows_singly(memory, first, &added);
    FOR_OWN(i, kOwnRows) {
      FOR_OWN(j, kOwnChannels) { sums->at[i][j] += added.at[i][j]; }
    }
    BARRIER();
    first += kStagedRows;
  } while (first < kAttentionTile);
}

/// Folds one value for each of an item's rows over all the items that hold that row.
FUNCTION void fold_rows(LOCAL TileMemory* memory, int how, float* values) {
  LOCAL float* all = (LOCAL float*)memory->right;
  FOR_OWN(i, kOwnRows) { all[own_row(i) * kItemsAcross + own_column(0) / DOT_COLUMNS] = values[i]; }
  BARRIER();
  FOR_OWN(i, kOwnRows) {
    LOCAL const float* row = all + own_row(i) * kItemsAcross;
    values[i] = row[0];
    for (int item = 1; item < kItemsAcross; ++item) values[i] = fold(how, values[i], row[item]);
  }
  BARRIER();
}

#include "backends/gpu/kernels/online_softmax.cl"
