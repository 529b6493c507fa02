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

  /// A weight, which cannot change and so moves only once.
  struct Constant {
    Tensor original;
    /// What the nodes read in its place.
    Tensor stand_in;
  };

  std::vector<Placed> nodes;
  std::vector<Constant> constants;
};

/// Whether placement treats a tensor as a Constant: it is read-only, and packed or out of the host's reach.
bool is_constant(const Tensor& tensor);

/// Makes all of a tensor's buffer read-only, and returns the tensor.
Tensor as_constant(Tensor tensor);

/// Lets a traced function use a tensor of the fallback, which works in host memory, as if it lay on `device`. The
/// tensor never moves: each node that touches it goes to the fallback instead. No eager op may be given the result.
Tensor lend(const Tensor& tensor, Device& device);

bool is_lent(const Tensor& tensor);

/// Moves the nodes that their device refuses to `fallback`, if there is one and it takes them, with transfers round
/// them. A value that goes from one such node to another stays there. Between two devices in host memory, only what is
/// packed moves.
Placement place(const Graph& graph, Device* fallback);

}  // namespace treadle
