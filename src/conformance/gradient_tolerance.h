#pragma once

#include <vector>

#include "conformance/differences.h"
#include "core/graph.h"

namespace treadle::conformance {

/// The relative error that is allowed in an element of the gradient that `graph` computes.
double gradient_roundoff(const Graph& graph);

/// The share of its tolerance by which `gradient` misses the change of the results' sum under `weights`.
/// Throws ValueError, with the figures, if that is more than all of it.
double compare_with_differences(const std::vector<double>& gradient, const std::vector<double>& weights,
                                const Differences& found, double roundoff);

}  // namespace treadle::conformance
