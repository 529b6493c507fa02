// The two products of attention, with no matrix cores. An item holds four rows of a tile, and of each four columns or
// eight channels. kernels/attention_tiles.cl has the contracts.

#include "backends/gpu/kernels/attention_basics.cl"

enum {
  kItemsAcross = 16,
  kOwnRows = kAttentionTile * kItemsAcross / GROUP_SIZE,
  kOwnColumns = kAttentionTile / kItemsAcross,
  kOwnChannels = kSlabChannels / kItemsAcross,
  /// So many items stage a row, with a float4 each.
  kDepthFours = GROUP_SIZE / kAttentionTile,
  /// The lengths of padded rows, which start in different banks.
  kDepthPitch = kDepthFours + 1,
  kWeightPitch = kItemsAcross + 1
};

struct TileMemory {
  /// Some channels of the left and then of the right rows; or else the weights, as the items hold them.
  float4 fours[kAttentionTile * kWeightPitch];
  i64 starts[kAttentionTile];
};

#include "backends/gpu/kernels/attention_sums.cl"

int own_row(int i) { return ITEM / kItemsAcross + i * (kAttentionTile / kOwnRows); }
int own_column(int j) { return ITEM % kItemsAcross + j * kItemsAcross; }
int own_channel(int j) { return 4 * own_column(j / 4) + j % 4; }

// An array that is passed would be copied whole, so these pick the item's own starts.
#define multiply_rows(memory, left, left_starts, right, right_starts, products) \
  multiply_own_rows(memory, left, left_starts[ITEM / kDepthFours], right, right_starts[ITEM / kDepthFours], products)
#define add_weighted_rows(memory, weights, rows, starts, first_channel, sums) \
  add_own_weighted_rows(memory, weights, rows, starts[ITEM % kAttentionTile], first_channel, sums)

int left_place(int row, int four) { return row * kDepthPitch + four; }
int right_place(int row, int four) { return left_place(kAttentionTile + row, four); }

FUNCTION void multiply_own_rows(LOCAL TileMemory* memory, const HeadRows left, i64 left_start, const HeadRows right,
                                i64 right_start, Tile* products) {
  FOR_OWN(i, kOwnRows) FOR_OWN(j, kOwnColumns) products->at[i][j] = 0;
  for (i64 first = 0; first < left.width; first += 4 * kDepthFours) {
    const int own = ITEM % kDepthFours;
    memory->fours[left_place(ITEM / kDepthFours, own)] = load_four(left, left_start, first + 4 * own);
    memory->fours[right_place(ITEM / kDepthFours, own)] = load_four(right, right_start, first + 4 * own);
    BARRIER();
    NEVER_UNROLL
    for (int four = 0; four < kDepthFours; ++four) {
      float4 columns[kOwnColumns];
      FOR_OWN(j, kOwnColumns) columns[j] = memory->fours[right_place(own_column(j), four)];
      FOR_OWN(i, kOwnRows) {
        const float4 row = memory->fours[left_place(own_row(i), four)];
        FOR_OWN(j, kOwnColumns) products->at[i][j] = add_dot(products->at[i][j], row, columns[j]);
      }
    }
    BARRIER();
  }
  BARRIER();
}

FUNCTION void add_own_weighted_rows(LOCAL TileMemory* memory, const Tile* weights, const HeadRows rows, i64 start,
                                    i64 first_channel, Slab* sums) {
  if (ITEM < kAttentionTile) memory->starts[ITEM] = start;
  FOR_OWN(i, kOwnRows) {
    memory->fours[own_row(i) * kWeightPitch + ITEM % kItemsAcross] =
        make_float4(weights->at[i][0], weights->at[i][1], weights->at[i][2], weights->at[i][3]);
  }
  BARRIER();
  NEVER_UNROLL
  for (int column = 0; column < kAttentionTile; ++column) {
    float4 values[kOwnChannels / 4];
    FOR_OWN(j, kOwnChannels / 4)
    values[j] = load_four(rows, memory->starts[column], first_channel + own_channel(4 * j));
    FOR_OWN(i, kOwnRows) {
      const float weight = memory->fours[own_row(i) * kWeightPitch + column % kItemsAcross][column / kItemsAcross];
      FOR_OWN(j, kOwnChannels) {
        sums->at[i][j] = weight == 0 ? sums->at[i][j] : fma(weight, values[j / 4][j % 4], sums->at[i][j]);
      }
    }
  }
  BARRIER();
}

FUNCTION void fold_rows(LOCAL TileMemory* memory, int how, INOUT float values[kOwnRows]) {
  DECLARE_EXCHANGE;
  FOR_OWN(i, kOwnRows) values[i] = fold_items(exchange, how, values[i], kItemsAcross);
}

#include "backends/gpu/kernels/online_softmax.cl"
