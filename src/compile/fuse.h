#pragma once

#include <vector>

#include "core/graph.h"

namespace treadle {

/// The graph's nodes with all fusions that their device takes. Nodes that it refuses are fused as `fallback` likes, if
/// there is one. The results keep their bits.
std::vector<Node> fuse(const Graph& graph, const Device* fallback);

}  // namespace treadle
