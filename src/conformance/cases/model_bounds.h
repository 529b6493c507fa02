#pragma once

// The tolerances that files of cases share with the checks of a model's nodes.

#include "conformance/bounded.h"
#include "ops/paged_attention.h"

namespace treadle::conformance {

/// The operands are taken to be exact.
Bounded bounded_paged_attention(const Tensor& queries, const KvPages& pages, const TokenPlaces& places,
                                const PagedOptions& options);

/// In roundings, for each probability.
Tensor softmax_errors(const Tensor& x, int axis);

}  // namespace treadle::conformance
