// Products of many tokens. A group takes a tile of the result; if that is gated, the second half of its rows are those
// of the second weight. Round by round, each item unpacks one step of one row into shared memory, where all the tile's
// tokens meet it, and meanwhile the steps of the round before are multiplied. The arithmetic defines:
//
//   TileStep                  one step of the tile's rows and tokens
//   put_row(), put_token()    write a line of it
//   add_tile_step()           adds it to an item's sums

// clang-format off
#include "backends/gpu/kernels/tile_parts.cl"
#include "backends/gpu/kernels/patches.cl"
// clang-format on

#if HAS_FLOATS
#include "backends/gpu/kernels/float_tiles.cl"
#else
#include "backends/gpu/kernels/byte_tiles.cl"
#endif

enum {
  /// With room for two rounds, one barrier serves each.
  kRounds = 2 * kRoundSteps * sizeof(TileStep) <= SHARED_BYTES ? 2 : 1,
  /// Padded, so that a fragment's sums lie in different banks.
  kSumPitch = kTileRows + 4,
  kFinishedByItem = kPatchTokens * kTileRows / GROUP_SIZE
};

union TileMemory {
  TileStep steps[kRounds][kRoundSteps];
  float sums[kPatchTokens][kSumPitch];
};

/// Adds the steps [first, stop), where `first` starts a round, of rows that have `steps`.
FUNCTION void add_steps(LOCAL union TileMemory* memory, const Row row, i64 index, const Staged x, int first, int stop,
                        int steps, Patch* patch) {
  const int last_staged = (steps - 1) | (kRoundSteps - 1);
  Weights weights = read_step(row, int(min64(first + OWN_STEP, steps - 1)));
  Activations activations = read_activations(x, first + OWN_STEP);
  int round = 0;
  do {
    LOCAL TileStep* shared = memory->steps[round];
    put_row(shared + OWN_STEP, OWN_LINE, weights);
    if (OWN_LINE < TOKENS) put_token(shared + OWN_STEP, OWN_LINE, activations);
    if (HAS_OVERLAP && first % kRunSteps == 0 && OWN_STEP == 0) {
      prefetch_steps(row, index, first + kRunSteps, int(min64(first + 2 * kRunSteps, stop)));
    }
    first += kRoundSteps;
    // The arithmetic hides these loads if they come before the barrier and under no branch, so the last round repeats
    // some.
    const int next = first + OWN_STEP;
    weights = read_step(row, next < steps ? next : steps - 1);
    activations = read_activations(x, next < last_staged ? next : last_staged);
    BARRIER();
    FOR_EACH(step, kRoundSteps) add_tile_step(shared + step, patch);
    round = (round + 1) % kRounds;
    if (kRounds == 1) BARRIER();
  } while (first < stop);
}

/// Takes the sums of the tokens from `first_token` from shared memory to the result.
FUNCTION void finish_patches(const Epilogue epilogue, const Share share, LOCAL union TileMemory* memory,
                             int first_token) {
  const int shift = epilogue.is_gated ? 1 : 0;
  const int row = ITEM & ((kTileRows >> shift) - 1);
  const int own_token = ITEM / (kTileRows / 2) >> (1 - shift);
  const int spacing = GROUP_SIZE / kTileRows << shift;
  if (epilogue.scale || epilogue.bias || epilogue.up || epilogue.is_gated || epilogue.activation >= 0) {
    NEVER_UNROLL
    for (int token = own_token; token < kPatchTokens; token += spacing) {
      const i64 at = result_index(epilogue, share, row, first_token + token);
      LOCAL float* sum = memory->sums[token] + row;
      if (at >= 0) *sum = shaped(epilogue, share.first_row + row, at, *sum, sum[shift * kTileRows / 2]);
    }
  }
  // In loops of their own, so that all an item's residuals are under way at once.
  i64 places[kFinishedByItem];
  float residuals[kFinishedByItem];
  FOR_EACH(i, kFinishedByItem) {
    const int token = own_token + i * spacing;
    places[i] = token < kPatchTokens ? result_index(epilogue, share, row, first_token + token) : -1;
  }
  FOR_EACH(i, kFinishedByItem)
  residuals[i] = epilogue.residual && places[i] >= 0 ? AT(float, epilogue.residual, places[i]) : -0.0F;
  FOR_EACH(i, kFinishedByItem) {
    if (places[i] < 0) continue;
    store_float(epilogue.result, places[i], epilogue.dtype, memory->sums[own_token + i * spacing][row] + residuals[i]);
  }
}

EARLY_KERNEL void multiply_tiles(PRODUCT_PARAMETERS) {
  SHARED union TileMemory memory;
  const TilePart part = part_of(call, GROUP);
  const int first = part.first;
  const int stop = part.stop;
  Share share = share_of(call, part.tile, OUTPUT_ROWS);
  const int which = share.which + (OWN_LINE >= OUTPUT_ROWS);
  const int own_row = OWN_LINE & (OUTPUT_ROWS - 1);
  if (HAS_OVERLAP && OWN_STEP == 0 && !IS_GIVEN(batches)) {
    const i64 index = row_index(share, own_row);
    prefetch_steps(WEIGHT_ROW(which, index), index, first, int(min64(first + kRunSteps, stop)));
  }
  AWAIT_EARLIER();
  share = WITH_TOKENS(share);
  if (share.tokens == 0) return;

  Patch patch = {{{{0}}}};
  if (first < stop) {
    const i64 index = row_index(share, own_row);
    add_steps(&memory, WEIGHT_ROW(which, index), index, STAGED_TOKEN(share, min64(OWN_LINE, share.tokens - 1)), first,
              stop, call.steps, &patch);
  }

  DECLARE_EPILOGUE(share);
  int first_token = 0;
  NEVER_UNROLL
  do {
    BARRIER();
    if (first_token == first_patch_token()) {
      FOR_EACH(down, kFragmentsDown) {
        FOR_EACH(across, kFragmentsAcross) {
          FOR_EACH(dot, 4) {
            memory.sums[across * FRAGMENT_COLUMNS + column_of_dot(dot)][fragment_row(down) + row_of_dot(dot)] =
                patch.sums[down][across][dot];
          }
        }
      }
    }
    BARRIER();
    if (call.parts == 1) {
      finish_patches(epilogue, share, &memory, first_token);
    } else {
      for (int token = OWN_STEP; token < kPatchTokens && first_token + token < share.tokens; token += kRoundSteps) {
        ELEMENT(float, partials, partial_index(GROUP, first_token + token, OWN_LINE)) = memory.sums[token][OWN_LINE];
      }
    }
    first_token += kPatchTokens;
  } while (first_token < share.tokens);
}
