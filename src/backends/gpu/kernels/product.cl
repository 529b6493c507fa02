// What the kernels of a product share: their parameters, each group's part of the result, and the epilogue.
//
// With experts, the staged tokens follow `order`, which names the row of the result for each, and `batches` say which
// matrix they take.

#include "backends/gpu/kernels/activations.cl"
#include "backends/gpu/kernels/weights.cl"

IN_MEMORY(Batch)

#define PRODUCT_PARAMETERS                                                                                       \
  INPUT(weight0), INPUT(bias0), OUTPUT(result0), INPUT(weight1), INPUT(bias1), OUTPUT(result1), INPUT(weight2),  \
      INPUT(bias2), OUTPUT(result2), INPUT(codebook), INPUT(staged), INPUT(batches), INPUT(order), INPUT(scale), \
      INPUT(up), INPUT(residual), OUTPUT(partials), CALL(ProductCall)

/// An index would move the kernel's parameters to each item's stack.
#define ONE_OF(which, first, second, third) ((which) == 0 ? (first) : ((which) == 1 ? (second) : (third)))

/// A group's part: the rows from `first_row` of one of the weights, for a batch of tokens.
struct Share {
  int which;
  i64 outputs;
  i64 first_row;
  i64 batch;
  /// What is known only once the earlier kernels have ended.
  i64 matrix;
  i64 first_token;
  int tokens;
};

/// Groups that read the same weights are neighbours, and so meet in the cache.
FUNCTION Share share_of(const ProductCall call, i64 group, int rows) {
  const i64 strip = call.batches == 1 ? group : quotient(group, call.batches);
  Share share = {0, call.outputs[0], strip * rows, group - strip * call.batches, 0, 0, 0};
  UNROLL
  for (int next = 1; next < kMostWeights; ++next) {
    if (share.first_row < share.outputs) break;
    share.first_row -= (share.outputs + rows - 1) & -i64(rows);
    share.which = next;
    share.outputs = call.outputs[next];
  }
  return share;
}

FUNCTION Share with_tokens(Share share, Bytes batches, i64 live) {
  Batch batch = {0, share.batch * TOKENS, max64(min64(live - share.batch * TOKENS, TOKENS), 0)};
  if (batches != NO_BYTES) batch = AT(Batch, batches, share.batch);
  share.matrix = batch.matrix;
  share.first_token = batch.first;
  share.tokens = int(batch.tokens);
  return share;
}

#define WITH_TOKENS(share) with_tokens(share, OR_NULL(batches), LIVE_ROWS(call.tokens))

/// A row of the share. The matrix's last stands in for those past it, whose sums are then dropped.
FUNCTION i64 row_index(const Share share, int row) {
  return share.matrix * share.outputs + min64(share.first_row + row, share.outputs - 1);
}

FUNCTION Weight weight_numbered(const ProductCall call, int which) {
  Weight weight = call.weight;
  weight.lone_scales = ONE_OF(which, call.lone_scales[0], call.lone_scales[1], call.lone_scales[2]);
  return weight;
}

#define WEIGHT_ROW(which, index)                                                                                       \
  row_of(ONE_OF(which, BYTES(weight0), BYTES(weight1), BYTES(weight2)), BYTES(codebook), weight_numbered(call, which), \
         index)

FUNCTION Staged staged_token(Bytes data, int tokens, int token) {
  const Staged staged = {data, tokens, token};
  return staged;
}

/// A token of the share.
#define STAGED_TOKEN(share, token) \
  staged_token(BYTES(staged), int(call.tokens.rows), int((share).first_token) + (token))

struct Epilogue {
  Bytes order;
  Bytes scale;
  Bytes bias;
  Bytes up;
  Bytes residual;
  WrittenBytes result;
  bool is_gated;
  int activation;
  int dtype;
};

#define DECLARE_EPILOGUE(share)                                                                      \
  const Epilogue epilogue = {                                                                        \
      OR_NULL(order),                                                                                \
      OR_NULL(scale),                                                                                \
      ONE_OF((share).which, OR_NULL(bias0), OR_NULL(bias1), OR_NULL(bias2)),                         \
      OR_NULL(up),                                                                                   \
      OR_NULL(residual),                                                                             \
      ONE_OF((share).which, WRITTEN_BYTES(result0), WRITTEN_BYTES(result1), WRITTEN_BYTES(result2)), \
      call.is_gated != 0,                                                                            \
      call.activation,                                                                               \
      call.dtype}

/// Where a row and a token of the share lie in the result, or -1 if there are no such.
FUNCTION i64 result_index(const Epilogue epilogue, const Share share, int row, int token) {
  const i64 column = share.first_row + row;
  if (token >= share.tokens || column >= share.outputs) return -1;
  const i64 place = share.first_token + token;
  return (epilogue.order != NO_BYTES ? AT(i64, epilogue.order, place) : place) * share.outputs + column;
}

/// All that comes before the residual. `up_sum` counts if the product is gated.
FUNCTION float shaped(const Epilogue epilogue, i64 column, i64 at, float value, float up_sum) {
  if (epilogue.scale != NO_BYTES) value *= AT(float, epilogue.scale, column);
  if (epilogue.bias != NO_BYTES) value += AT(float, epilogue.bias, column);
  if (epilogue.activation >= 0) value = activated(epilogue.activation, value);
  if (epilogue.up != NO_BYTES) value *= AT(float, epilogue.up, at);
  return epilogue.is_gated ? value * up_sum : value;
}

/// Takes the sum for a row and a token of the share to the result, if there are such.
FUNCTION void finish(const Epilogue epilogue, const Share share, int row, int token, float sum, float up_sum) {
  const i64 at = result_index(epilogue, share, row, token);
  if (at < 0) return;
  const float value = shaped(epilogue, share.first_row + row, at, sum, up_sum);
  store_float(epilogue.result, at, epilogue.dtype,
              epilogue.residual != NO_BYTES ? value + AT(float, epilogue.residual, at) : value);
}
