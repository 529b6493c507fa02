#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "ops/paged_attention.h"

namespace treadle::conformance {

/// The part of a sequence that is in a batch: `tokens` tokens after `past` earlier ones.
struct Stretch {
  std::int64_t past;
  std::int64_t tokens;
};

/// A flat batch over a paged cache.
struct PagedBatch {
  DType cache = DType::f16;
  std::vector<Stretch> sequences = {{40, 3}};
  std::int64_t heads = 4;
  std::int64_t kv_heads = 2;
  std::int64_t head_dim = 32;
  /// Of the queries, the new keys and the new values.
  DType dtype = DType::f32;
  View view = View::dense;
  /// Rows of poison after the live ones.
  std::int64_t dead_rows = 0;
  /// Each draw makes each past longer by up to this much.
  std::int64_t growth = 0;
  /// Whether the tokens of the sequences are shuffled together.
  bool scattered = false;
};

std::string params(const PagedBatch& batch);

/// The operands of PagedInputs. The pages are shuffled, and hold poison in each slot and table entry that is not in
/// use. The batch's own slots are in use if `written`, with other values than the new keys and values.
Operands draw_paged_batch(Random& random, const PagedBatch& batch, bool written);

struct PagedInputs {
  PagedInputs(std::span<const Tensor> operands, const PagedBatch& batch);

  KvPages pages;
  TokenPlaces places;
  Tensor queries;
  Tensor keys;
  Tensor values;
};

}  // namespace treadle::conformance
