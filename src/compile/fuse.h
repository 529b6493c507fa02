#pragma once

#include <vector>

#include "core/graph.h"

namespace treadle {

/// The graph's nodes with all fusions that their device takes. The results keep their bits.
std::vector<Node> fuse(const Graph& graph);

}  // namespace treadle
