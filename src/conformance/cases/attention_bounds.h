#pragma once

#include <vector>

#include "conformance/bounded.h"
#include "treadle/ops/attention.h"

namespace treadle::conformance {

/// The arguments of attention() or, with no `v`, of attention_map().
struct AttentionArguments {
  Tensor q;
  Tensor k;
  Tensor v;
  AttentionOptions options;

  Tensor call() const { return v ? attention(q, k, v, options) : attention_map(q, k, options); }

  /// Each tensor that there can be, with the floats first.
  std::vector<Tensor*> places() {
    return {&q,
            &k,
            &v,
            &options.bias,
            &options.slopes,
            &options.relative.table,
            &options.relative.queries,
            &options.key_mask,
            &options.query_offsets,
            &options.key_offsets,
            &options.key_lengths};
  }
};

Bounded bounded_attention(const AttentionArguments& arguments);

/// For each float argument. `arrived` is the gradient of the result.
std::vector<Bounded> bounded_attention_gradients(AttentionArguments arguments, const Tensor& arrived);

}  // namespace treadle::conformance
