// Products of a few tokens, which are bound by reading the weight. A group takes the rows of one panel. Each item takes
// every SLICES-th step of a row, unpacked in registers, and the slices are added in order. A token gets the same bits
// alone and among others, whatever the layout and the size of a subgroup.

#include "backends/gpu/kernels/product.cl"

#define SLICES (GROUP_SIZE / kPanelRows)
/// Padded, so that the items that add slices read different banks.
#define SLICE_PITCH (SLICES + 1)

/// Neighbouring items read neighbouring memory: across a panel, or else along a row.
#define ACROSS_ROWS (BLOCK_SIZE > 1 && IS_ALIGNED)
#define OWN_ROW (ACROSS_ROWS ? ITEM % kPanelRows : ITEM / SLICES)
#define OWN_SLICE (ACROSS_ROWS ? ITEM / kPanelRows : ITEM % SLICES)

/// All the groups that wait must find room in the cache for so many steps.
enum { kPrefetchedSteps = 256 };

EARLY_KERNEL void multiply_vectors(PRODUCT_PARAMETERS) {
  SHARED float slices[2][TOKENS * kPanelRows][SLICE_PITCH];
  Share share = share_of(call, GROUP, kPanelRows);
  if (HAS_OVERLAP != 0 && OWN_SLICE <= call.is_gated && !IS_GIVEN(batches)) {
    const i64 index = row_index(share, OWN_ROW);
    prefetch_steps(WEIGHT_ROW(share.which + OWN_SLICE, index), index, 0, int(min64(call.steps, kPrefetchedSteps)));
  }
  AWAIT_EARLIER();
  share = WITH_TOKENS(share);
  const int steps = share.tokens > 0 ? call.steps : 0;

  NEVER_UNROLL
  for (int second = 0; second <= call.is_gated; ++second) {
    const Row row = WEIGHT_ROW(share.which + second, row_index(share, OWN_ROW));
    float sums[TOKENS];
    UNROLL_FOR_REGISTERS
    for (int token = 0; token < TOKENS; ++token) sums[token] = 0;
#if TOKENS == 1 && BLOCK_SIZE <= 32
    UNROLL_FOR_LOADS
#elif TOKENS == 1
    // A step of a large block takes several loads already, and four steps would spill registers.
    NEVER_UNROLL
#endif
    for (int step = OWN_SLICE; step < steps; step += SLICES) {
      const Weights weights = read_step(row, step);
      UNROLL_FOR_REGISTERS
      for (int token = 0; token < TOKENS; ++token) {
        if (token > 0 && token >= share.tokens) continue;
        sums[token] = with_step(sums[token], weights, read_activations(STAGED_TOKEN(share, token), step));
      }
    }
    UNROLL_FOR_REGISTERS
    for (int token = 0; token < TOKENS; ++token) slices[second][token * kPanelRows + OWN_ROW][OWN_SLICE] = sums[token];
  }
  BARRIER();
  if (ITEM >= share.tokens * kPanelRows) return;
  float sum = 0;
  float up_sum = 0;
  for (int slice = 0; slice < SLICES; ++slice) sum += slices[0][ITEM][slice];
  if (call.is_gated != 0) {
    for (int slice = 0; slice < SLICES; ++slice) up_sum += slices[1][ITEM][slice];
  }
  DECLARE_EPILOGUE(share);
  finish(epilogue, share, ITEM % kPanelRows, ITEM / kPanelRows, sum, up_sum);
}
