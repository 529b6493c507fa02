#pragma once

#include "backends/gpu/calls/attention_tiles.h"
#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

/// The operands in the order of ops::AttentionRoles, and then those that only the backward pass takes.
enum AttentionRole {
  kRoleQueries,
  kRoleKeys,
  kRoleValues,
  kRoleBias,
  kRoleSlopes,
  kRoleTable,
  kRoleRelativeQueries,
  kRoleKeyMask,
  kRoleQueryOffsets,
  kRoleKeyOffsets,
  kRoleKeyLengths,
  /// The gradient of the result, or of the scores.
  kRoleArrived,
  kRoleResult,
  kRoleLogTotals,
  kAttentionRoles
};

struct AttentionOperand {
  /// Of the axes after the outer ones, and then zeros.
  i64 strides[3];
  i32 dtype;
  i32 is_given;
};

/// One sequence in one index of the batch. The first kernel checks them and lists them for the others.
struct AttentionSequence {
  /// For each role, the first element of this index of the batch.
  i64 starts[kAttentionRoles];
  i32 first_query;
  i32 queries;
  i32 first_key;
  i32 keys;
};

/// What all the pairs of a row have in common, in the backward pass.
struct RowMoments {
  float log_total;
  /// The weighted mean of the weights' gradients.
  float mean;
};

/// The sizes are named as in ops::AttentionSizes, and the attributes as in ops::Attention.
struct AttentionCall {
  AttentionOperand operands[kAttentionRoles];
  i64 batch;
  i64 sequences;
  i64 queries;
  i64 keys;
  i64 heads;
  i64 kv_heads;
  i64 head_dim;
  i64 value_dim;
  i64 table_rows;
  i64 table_width;
  i64 before;
  i64 after;
  i64 origin;
  i64 grid_width;
  float scale;
  float soft_cap;
  i64 heads_per_kv;

  // How this launch is dealt out.
  /// The heads whose queries are the rows of one tile: all that share a KV head, or one.
  i64 task_heads;
  /// Enough tiles for the queries, or the keys, of one index of the batch, however they are cut into sequences.
  i64 tiles;
  /// A group takes one of so many parts: slabs of channels or, for the terms' gradients, shares of the tiles.
  i64 parts;
  /// Whose gradient is wanted.
  i64 role;
};

}  // namespace treadle::gpu
