#pragma once

#include "core/graph.h"

namespace treadle {

/// The graph without the nodes that make no difference: those that write no input, output or captured tensor, and
/// nothing that a remaining node reads. A kernel that reads an i32 or i64 operand always remains, as it may check
/// indices: a program throws IndexError wherever its function would.
Graph without_dead_nodes(const Graph& graph);

}  // namespace treadle
