#pragma once

// A node as a case that can be typed: see "Case strings" in docs/conformance.md.

#include <cstdint>
#include <string>
#include <string_view>

#include "conformance/nodes/node_call.h"
#include "conformance/nodes/op_text.h"

namespace treadle::conformance {

/// What stands between the parentheses of a node's case. With a launch, which runs no kernel, it has the count of live
/// rows, the indices and the ranges of the floats that lie on `device`.
std::string node_params(const NodeSpec& spec, Device& device, const Launch* launch);

/// The node that "op(params)" describes, with its floats and weights drawn from the seed. Throws ValueError, LimitError
/// or what the op's shape rule does.
NodeCall draw_call(std::string_view text, std::uint64_t seed);

}  // namespace treadle::conformance
