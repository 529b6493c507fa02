// Routing slots to experts, and the gradient of the experts.

#include "backends/gpu/calls/product.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

IN_MEMORY(Batch)

#define ID_OF(slot) load_integer(BYTES(ids), row_start(call.ids, slot), call.ids.dtype)

/// Makes each slot a batch of its own.
KERNEL void route_singly(INPUT(ids), OUTPUT(batches), CALL(RouteCall)) {
  if (GLOBAL_ITEM >= call.batches) return;
  Batch batch = {0, GLOBAL_ITEM, 0};
  if (GLOBAL_ITEM < LIVE_ROWS(call.ids)) {
    const i64 id = ID_OF(GLOBAL_ITEM);
    if (is_within(FAULTS, kBadIndex, id, call.experts)) {
      batch.matrix = id;
      batch.tokens = 1;
    }
  }
  ELEMENT(Batch, batches, GLOBAL_ITEM) = batch;
}

/// A bad id goes to the first expert, so that every live slot has a place.
FUNCTION i64 expert_for(Faults faults, i64 id, i64 experts) {
  return is_within(faults, kBadIndex, id, experts) ? id : 0;
}

/// Sorts the slots by expert, keeping their order, and cuts each expert's into batches. A group serves one expert, and
/// needs nothing from the others: if its slots start at place p, its batches start at p / batch_tokens + the expert,
/// which leaves room for those before. The batches that are left over are empty.
KERNEL void route_sorted(INPUT(ids), OUTPUT(batches), OUTPUT(order), CALL(RouteCall)) {
  SHARED i64 earlier_counts[GROUP_SIZE];
  SHARED i64 own_counts[GROUP_SIZE];
  const i64 slots = LIVE_ROWS(call.ids);
  const i64 run = (slots + GROUP_SIZE - 1) / GROUP_SIZE;
  const i64 stop = min64((ITEM + 1) * run, slots);

  i64 earlier = 0;
  i64 own = 0;
  for (i64 slot = ITEM * run; slot < stop; ++slot) {
    const i64 expert = expert_for(FAULTS, ID_OF(slot), call.experts);
    earlier += i64(expert < GROUP);
    own += i64(expert == GROUP);
  }
  earlier_counts[ITEM] = earlier;
  own_counts[ITEM] = own;
  BARRIER();

  i64 start = 0;
  i64 count = 0;
  i64 rank = 0;
  for (int item = 0; item < GROUP_SIZE; ++item) {
    start += earlier_counts[item];
    count += own_counts[item];
    if (item < ITEM) rank = count;
  }
  for (i64 slot = ITEM * run; slot < stop; ++slot) {
    if (expert_for(FAULTS, ID_OF(slot), call.experts) == GROUP) ELEMENT(i64, order, start + rank++) = slot;
  }

  const i64 first = start / call.batch_tokens + GROUP;
  const i64 end = GROUP + 1 == call.experts ? call.batches : (start + count) / call.batch_tokens + GROUP + 1;
  for (i64 index = first + ITEM; index < end; index += GROUP_SIZE) {
    const i64 done = min64((index - first) * call.batch_tokens, count);
    const Batch batch = {GROUP, start + done, min64(count - done, call.batch_tokens)};
    ELEMENT(Batch, batches, index) = batch;
  }
}

/// Batch e holds all the slots of expert e. Each item sums kGradientRows rows of one column over them, in order.
KERNEL void sum_expert_gradients(INPUT(gradient), INPUT(x), INPUT(batches), INPUT(order), OUTPUT(result),
                                 CALL(ExpertGradientCall)) {
  const i64 outputs = call.gradient.width;
  const i64 strips = (outputs + kGradientRows - 1) / kGradientRows;
  const i64 strip = quotient(GLOBAL_ITEM, call.x.width);
  const i64 expert = quotient(strip, strips);
  if (expert >= call.experts) return;
  const i64 column = GLOBAL_ITEM - strip * call.x.width;
  const i64 first_row = (strip - expert * strips) * kGradientRows;

  const Batch batch = ELEMENT(Batch, batches, expert);
  float sums[kGradientRows];
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kGradientRows; ++i) sums[i] = 0;
  for (i64 place = batch.first; place < batch.first + batch.tokens; ++place) {
    const i64 slot = ELEMENT(i64, order, place);
    const float value = load_float(BYTES(x), row_start(call.x, slot) + column * call.x.step, call.x.dtype);
    const i64 start = row_start(call.gradient, slot);
    UNROLL_FOR_REGISTERS
    for (int i = 0; i < kGradientRows; ++i) {
      const i64 at = start + min64(first_row + i, outputs - 1) * call.gradient.step;
      sums[i] = fma(load_float(BYTES(gradient), at, call.gradient.dtype), value, sums[i]);
    }
  }
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kGradientRows; ++i) {
    const i64 row = first_row + i;
    if (row < outputs)
      store_float(WRITTEN_BYTES(result), (expert * outputs + row) * call.x.width + column, call.dtype, sums[i]);
  }
}
