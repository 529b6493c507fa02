// Products of a few tokens, which are bound by reading the weight. A group takes the rows of one panel. Each item takes
// every SLICES-th step of a row, unpacked in registers, and the slices are added in order. A token gets the same bits
// from both kernels, whatever the layout and the size of a subgroup.

#define SLICES (GROUP_SIZE / kPanelRows)
/// Padded, so that the items that add slices read different banks.
#define SLICE_PITCH (SLICES + 1)

/// Neighbouring items read neighbouring memory: across a panel, or else along a row.
#define ACROSS_ROWS(is_aligned) (BLOCK_SIZE > 1 && (is_aligned))
#define OWN_ROW(is_aligned) (ACROSS_ROWS(is_aligned) ? ITEM % kPanelRows : ITEM / SLICES)
#define OWN_SLICE(is_aligned) (ACROSS_ROWS(is_aligned) ? ITEM / kPanelRows : ITEM % SLICES)

/// `parts` holds the slices of each row of each token.
FUNCTION void finish_slices(const Epilogue epilogue, const Share share, LOCAL const float* parts) {
  if (ITEM >= share.tokens * kPanelRows) return;
  float sum = 0;
  for (int slice = 0; slice < SLICES; ++slice) sum += parts[ITEM * SLICE_PITCH + slice];
  finish(epilogue, share, ITEM % kPanelRows, ITEM / kPanelRows, sum);
}

/// For one token and an aligned weight. Its loop has no branch, so the loads of several steps can be under way at once.
KERNEL void multiply_one(PRODUCT_PARAMETERS) {
  SHARED float parts[kPanelRows * SLICE_PITCH];
  const Share share = SHARE(kPanelRows, 1);
  Row row = WEIGHT_ROW(share, OWN_ROW(true));
  row.is_aligned = true;
  GLOBAL const Activations* x = TOKEN_STEPS(share, 0);

  float sum = 0;
  for (int step = OWN_SLICE(true); step < share.steps; step += SLICES) {
    sum = with_step(sum, read_step(row, step), x[step]);
  }
  parts[OWN_ROW(true) * SLICE_PITCH + OWN_SLICE(true)] = sum;
  BARRIER();
  DECLARE_EPILOGUE;
  finish_slices(epilogue, share, parts);
}

KERNEL void multiply_few(PRODUCT_PARAMETERS) {
  SHARED float parts[kFewTokens * kPanelRows * SLICE_PITCH];
  const Share share = SHARE(kPanelRows, kFewTokens);
  const int own_row = OWN_ROW(call.weight.is_aligned);
  const int own_slice = OWN_SLICE(call.weight.is_aligned);
  const Row row = WEIGHT_ROW(share, own_row);

  float sums[kFewTokens] = {0};
  for (int step = own_slice; step < share.steps; step += SLICES) {
    const Weights weights = step_of(row, step);
    UNROLL_FOR_REGISTERS
    for (int token = 0; token < kFewTokens; ++token) {
      if (token < share.tokens) sums[token] = with_step(sums[token], weights, TOKEN_STEPS(share, token)[step]);
    }
  }
  UNROLL_FOR_REGISTERS
  for (int token = 0; token < kFewTokens; ++token) {
    parts[(token * kPanelRows + own_row) * SLICE_PITCH + own_slice] = sums[token];
  }
  BARRIER();
  DECLARE_EPILOGUE;
  finish_slices(epilogue, share, parts);
}
