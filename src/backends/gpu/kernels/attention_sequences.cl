#include "backends/gpu/calls/attention.h"
#include "backends/gpu/kernels/view.cl"

IN_MEMORY(View)
IN_MEMORY(AttentionSequence)

/// Checks the offsets and lengths, and lists the sequences. One with a fault is empty. `outer_axes` holds a View for
/// each role.
KERNEL void list_sequences(INPUT(outer_axes), INPUT(query_offsets), INPUT(key_offsets), INPUT(key_lengths),
                           OUTPUT(sequences), CALL(AttentionCall)) {
  const i64 batch = quotient(GLOBAL_ITEM, call.sequences);
  const i64 own = GLOBAL_ITEM - batch * call.sequences;
  if (batch >= call.batch) return;
  AttentionSequence sequence;
  for (int role = 0; role < kAttentionRoles; ++role)
    sequence.starts[role] = row_start(ELEMENT(View, outer_axes, role), batch);

  i64 first_query = 0;
  i64 end_query = call.queries;
  i64 first_key = 0;
  i64 end_key = call.keys;
  if (IS_GIVEN(query_offsets)) {
    first_query = ELEMENT(i32, query_offsets, own * call.operands[kRoleQueryOffsets].strides[0]);
    end_query = ELEMENT(i32, query_offsets, (own + 1) * call.operands[kRoleQueryOffsets].strides[0]);
    first_key = ELEMENT(i32, key_offsets, own * call.operands[kRoleKeyOffsets].strides[0]);
    end_key = ELEMENT(i32, key_offsets, (own + 1) * call.operands[kRoleKeyOffsets].strides[0]);
  }
  const i64 length_index = sequence.starts[kRoleKeyLengths] + own * call.operands[kRoleKeyLengths].strides[0];
  const i64 keys = IS_GIVEN(key_lengths) ? ELEMENT(i32, key_lengths, length_index) : end_key - first_key;
  const bool is_good = is_within(FAULTS, kBadOffset, end_query, call.queries + 1) &&
                       is_within(FAULTS, kBadOffset, first_query, end_query + 1) &&
                       is_within(FAULTS, kBadOffset, end_key, call.keys + 1) &&
                       is_within(FAULTS, kBadOffset, first_key, end_key + 1) &&
                       is_within(FAULTS, kBadLength, keys, end_key - first_key + 1);
  sequence.first_query = is_good ? i32(first_query) : 0;
  sequence.queries = is_good ? i32(end_query - first_query) : 0;
  sequence.first_key = is_good ? i32(first_key) : 0;
  sequence.keys = is_good ? i32(keys) : 0;
  ELEMENT(AttentionSequence, sequences, GLOBAL_ITEM) = sequence;
}
