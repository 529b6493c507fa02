// What the kernels of a product share: their parameters, each group's part of the result, and the epilogue.
//
// `staged` holds the activations as steps, token by token. With experts, it follows `order`, which names the row of the
// result for each place, and `batches` say which matrix the places take.

#include "backends/gpu/kernels/activations.cl"

#define PRODUCT_PARAMETERS                                                                                           \
  INPUT(weight), INPUT(codebook), INPUT(staged), INPUT(batches), INPUT(order), INPUT(scale), INPUT(bias), INPUT(up), \
      INPUT(residual), OUTPUT(result), CALL(ProductCall)

#define OR_NULL(Type, name) (IS_GIVEN(name) ? AS(Type, name) : (GLOBAL const Type*)0)

/// A group's part: a batch of tokens, and the rows of its matrix from `first_row`.
struct Share {
  i64 matrix;
  i64 first_row;
  i64 first_token;
  int tokens;
  /// None if there are no tokens.
  int steps;
};

/// Groups that read the same weights are neighbours, and so meet in the cache.
FUNCTION Share share_of(GLOBAL const Batch* batches, i64 count, i64 live, int steps, i64 group, int rows, int tokens) {
  const i64 strip = quotient(group, count);
  const i64 index = group - strip * count;
  Batch batch = {0, index * tokens, max64(min64(live - index * tokens, tokens), 0)};
  if (batches) batch = batches[index];
  const Share share = {batch.matrix, strip * rows, batch.first, (int)batch.tokens, batch.tokens > 0 ? steps : 0};
  return share;
}

#define SHARE(row_count, token_count) \
  share_of(OR_NULL(Batch, batches), call.batches, LIVE_ROWS(call.tokens), call.steps, GROUP, row_count, token_count)

/// A row of the share. The matrix's last stands in for those past it, whose sums are then dropped.
#define WEIGHT_ROW(share, row)                        \
  row_of(BYTES(weight), BYTES(codebook), call.weight, \
         (share).matrix* call.outputs + min64((share).first_row + (row), call.outputs - 1))

/// The first step of a token of the share.
#define TOKEN_STEPS(share, token) (AS(Activations, staged) + ((share).first_token + (token)) * call.steps)

/// Tests the layout once for the step, and not for each of its loads.
FUNCTION Weights step_of(Row row, u32 step) {
  if (row.is_aligned) {
    row.is_aligned = true;
    return read_step(row, step);
  }
  row.is_aligned = false;
  return read_step(row, step);
}

struct Epilogue {
  GLOBAL const i64* order;
  GLOBAL const float* scale;
  GLOBAL const float* bias;
  GLOBAL const float* up;
  GLOBAL const float* residual;
  GLOBAL u8* result;
  i64 outputs;
  int activation;
  int dtype;
};

#define DECLARE_EPILOGUE                                                                           \
  const Epilogue epilogue = {OR_NULL(i64, order), OR_NULL(float, scale),    OR_NULL(float, bias),  \
                             OR_NULL(float, up),  OR_NULL(float, residual), WRITTEN_BYTES(result), \
                             call.outputs,        call.activation,          call.dtype}

/// Takes the sum for a row and a token of the share to the result, if there are such.
FUNCTION void finish(const Epilogue epilogue, const Share share, int row, int token, float value) {
  const i64 output = share.first_row + row;
  if (token >= share.tokens || output >= epilogue.outputs) return;
  const i64 place = share.first_token + token;
  const i64 at = (epilogue.order ? epilogue.order[place] : place) * epilogue.outputs + output;
  if (epilogue.scale) value *= epilogue.scale[output];
  if (epilogue.bias) value += epilogue.bias[output];
  if (epilogue.activation >= 0) value = activated(epilogue.activation, value);
  if (epilogue.up) value *= epilogue.up[at];
  if (epilogue.residual) value += epilogue.residual[at];
  store_float(epilogue.result, at, epilogue.dtype, value);
}
