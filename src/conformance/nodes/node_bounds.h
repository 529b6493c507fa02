#pragma once

#include <vector>

#include "conformance/nodes/node_call.h"

namespace treadle::conformance {

/// The live rows of a node's results, in float64 from its inputs, with the tolerances of the harness's cases of its op.
/// Attention's log-sum-exp, which no model reads, is left out. Throws UnsupportedError for a node that no model has.
std::vector<Bounded> node_bounds(const NodeCall& call);

}  // namespace treadle::conformance
