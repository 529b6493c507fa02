// The two products of attention, and the online softmax between them, on tiles that the 256 items of a group share.
// Only this file knows which elements an item holds, so matrix cores can take its place.
//
// Every item must make the same calls. A function with barriers ends in one, and leaves TileMemory free. Its loops run
// at least once, as PoCL copies all the code that follows a barrier which may be skipped.

#include "backends/gpu/calls/attention_tiles.h"
#include "backends/gpu/kernels/head_rows.cl"
#include "backends/gpu/kernels/subgroups.cl"

enum {
  /// The items form a square with this side.
  kItemsAcross = 16,
  /// An item holds so many rows of a tile, and of each so many columns, or so many channels of a slab.
  kOwnRows = kAttentionTile / kItemsAcross,
  kOwnColumns = kAttentionTile / kItemsAcross,
  kOwnChannels = kSlabChannels / kItemsAcross,
  /// How many float4 are staged at a time. They are some channels of all rows, or all channels of some rows.
  kStagedFours = 2 * GROUP_SIZE,
  kDepthFours = kStagedFours / kAttentionTile,
  kSlabFours = kSlabChannels / 4,
  kStagedRows = kStagedFours / kSlabFours,
  /// The lengths of padded rows, which start in different banks.
  kDepthPitch = kDepthFours + 1,
  kWeightPitch = kAttentionTile + 4
};

struct TileMemory {
  float4 left[kAttentionTile * kWeightPitch / 4];
  float4 right[kAttentionTile * kDepthPitch];
};

/// An item's elements of a tile.
struct Tile {
  float at[kOwnRows][kOwnColumns];
};

/// An item's elements of the sums that a tile's rows have in up to kSlabChannels channels.
struct Slab {
  float at[kOwnRows][kOwnChannels];
};

#define FOR_OWN(index, count) UNROLL_FOR_REGISTERS for (int index = 0; index < (count); ++index)

/// Takes the last digit, in a base of `count`, off a number.
FUNCTION i64 take_digit(i64* number, i64 count) {
  const i64 whole = *number;
  *number = quotient(whole, count);
  return whole - *number * count;
}

FUNCTION int own_row(int i) { return ITEM / kItemsAcross + i * kItemsAcross; }
FUNCTION int own_column(int j) { return ITEM % kItemsAcross + j * kItemsAcross; }
FUNCTION int own_channel(int j) { return own_column(j / 4) * 4 + j % 4; }

FUNCTION void clear_slab(Slab* slab) {
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnChannels) { slab->at[i][j] = 0; }
  }
}

/// Copies kStagedFours float4, of which each row has `fours`, to rows that lie `pitch` apart.
FUNCTION void stage_rows(const HeadRows rows, LOCAL const i64* starts, i64 first_channel, int fours, LOCAL float4* to,
                         int pitch) {
  const int row = ITEM / fours;
  const int other_row = row + GROUP_SIZE / fours;
  const int four = ITEM % fours;
  const uint4 bits = fetch_four(rows, starts[row], first_channel + 4 * four);
  const uint4 other_bits = fetch_four(rows, starts[other_row], first_channel + 4 * four);
  to[row * pitch + four] = widen_four(bits, rows.dtype);
  to[other_row * pitch + four] = widen_four(other_bits, rows.dtype);
}

/// The dot product of each left row with each right row. Swapping the sides transposes the tile and changes no bit.
FUNCTION void multiply_rows(LOCAL TileMemory* memory, const HeadRows left, LOCAL const i64* left_starts,
                            const HeadRows right, LOCAL const i64* right_starts, Tile* products) {
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnColumns) { products->at[i][j] = 0; }
  }
  i64 first = 0;
  do {
    stage_rows(left, left_starts, first, kDepthFours, memory->left, kDepthPitch);
    stage_rows(right, right_starts, first, kDepthFours, memory->right, kDepthPitch);
    BARRIER();
    const int fours = (int)min64((left.width - first + 3) / 4, kDepthFours);
    for (int four = 0; four < fours; ++four) {
      UNROLL
      for (int i = 0; i < kOwnRows; ++i) {
        const float4 a = memory->left[own_row(i) * kDepthPitch + four];
        UNROLL
        for (int j = 0; j < kOwnColumns; ++j) {
          products->at[i][j] = add_dot(products->at[i][j], a, memory->right[own_column(j) * kDepthPitch + four]);
        }
      }
    }
    BARRIER();
    first += 4 * kDepthFours;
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

/// Adds to each row of the slab the given rows, one for each column of the tile, times their weights. A weight of 0
/// adds nothing, so that a hidden row which is not finite spoils no sum.
FUNCTION void add_weighted_rows(LOCAL TileMemory* memory, const Tile* weights, const HeadRows rows,
                                LOCAL const i64* starts, i64 first_channel, Slab* sums) {
  share_tile(memory, weights);
  const bool has_upper_half = rows.width - first_channel > kSlabChannels / 2;
  int first = 0;
  do {
    stage_rows(rows, starts + first, first_channel, kSlabFours, memory->right, kSlabFours);
    BARRIER();
    for (int row = 0; row < kStagedRows; ++row) {
      const float4 lower = memory->right[row * kSlabFours + own_column(0)];
      const float4 upper = memory->right[row * kSlabFours + own_column(1)];
      UNROLL
      for (int i = 0; i < kOwnRows; ++i) {
        const float weight = shared_element(memory, own_row(i), first + row);
        if (weight != 0) add_weighted(sums->at[i], weight, lower);
        if (weight != 0 && has_upper_half) add_weighted(sums->at[i] + 4, weight, upper);
      }
    }
    BARRIER();
    first += kStagedRows;
  } while (first < kAttentionTile);
}

/// Folds one value for each of an item's rows over all the items that hold that row.
FUNCTION void fold_rows(LOCAL TileMemory* memory, int how, float* values) {
  LOCAL float* all = (LOCAL float*)memory->right;
  FOR_OWN(i, kOwnRows) { all[own_row(i) * kItemsAcross + own_column(0)] = values[i]; }
  BARRIER();
  FOR_OWN(i, kOwnRows) {
    LOCAL const float* row = all + own_row(i) * kItemsAcross;
    values[i] = row[0];
    for (int item = 1; item < kItemsAcross; ++item) values[i] = fold(how, values[i], row[item]);
  }
  BARRIER();
}

/// Where the largest score starts. It is finite, so that a row of hidden keys has weights of 0 and not NaN.
#define LOWEST_SCORE (-0x1.FFFFFEp127F)

/// For each row, over the keys so far: the largest score, and the sums of exp(score - top) and of that times the value.
struct Softmax {
  float tops[kOwnRows];
  /// Over the item's own columns, until finish_softmax().
  float totals[kOwnRows];
  Slab sums;
};

FUNCTION void start_softmax(Softmax* softmax) {
  FOR_OWN(i, kOwnRows) {
    softmax->tops[i] = LOWEST_SCORE;
    softmax->totals[i] = 0;
  }
  clear_slab(&softmax->sums);
}

/// Takes in one more tile of scores, which it turns into weights. A hidden key's score is -infinity.
FUNCTION void extend_softmax(LOCAL TileMemory* memory, Softmax* softmax, Tile* scores, const HeadRows values,
                             LOCAL const i64* starts, i64 first_channel) {
  float tops[kOwnRows];
  FOR_OWN(i, kOwnRows) {
    tops[i] = softmax->tops[i];
    FOR_OWN(j, kOwnColumns) { tops[i] = fmax(tops[i], scores->at[i][j]); }
  }
  fold_rows(memory, kFoldMax, tops);
  FOR_OWN(i, kOwnRows) {
    const float kept = exp(softmax->tops[i] - tops[i]);
    softmax->tops[i] = tops[i];
    softmax->totals[i] *= kept;
    FOR_OWN(j, kOwnChannels) { softmax->sums.at[i][j] *= kept; }
    FOR_OWN(j, kOwnColumns) {
      scores->at[i][j] = exp(scores->at[i][j] - tops[i]);
      softmax->totals[i] += scores->at[i][j];
    }
  }
  add_weighted_rows(memory, scores, values, starts, first_channel, &softmax->sums);
}

FUNCTION void finish_softmax(LOCAL TileMemory* memory, Softmax* softmax) {
  fold_rows(memory, kFoldSum, softmax->totals);
}
