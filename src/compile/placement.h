#pragma once

#include <string>
#include <vector>

#include "core/graph.h"

namespace treadle {

/// A graph's nodes, each on a device that runs it.
struct Placement {
  struct Placed {
    Node node;
    /// Why it is not on the device of its operands. Empty if it is.
    std::string reason;
  };

  /// A packed weight, which cannot change and so moves only once.
  struct Constant {
    Tensor original;
    /// What the nodes read in its place.
    Tensor stand_in;
  };

  std::vector<Placed> nodes;
  std::vector<Constant> constants;
};

/// Whether placement treats a tensor as a Constant.
bool is_constant(const Tensor& tensor);

/// Moves the nodes that their device refuses to `fallback`, if there is one and it takes them, with transfers round
/// them. A value that goes from one such node to another stays there.
Placement place(const Graph& graph, Device* fallback);

}  // namespace treadle
