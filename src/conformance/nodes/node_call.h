#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "conformance/case.h"
#include "conformance/outcome.h"
#include "core/device.h"

namespace treadle::conformance {

/// Where an operand lies within so many bytes can choose a kernel's path, so a node keeps that.
inline constexpr std::int64_t kKeptAlignment = 64;

/// One node with the values of its inputs, apart from any model. They lie on the reference device.
struct NodeCall {
  Op op;
  /// The inputs, then the count of live rows if there is one.
  Operands operands;
  bool has_live_rows = false;

  /// Applies the op to what place() made of the operands.
  std::vector<Tensor> operator()(std::span<const Tensor> placed) const;
};

/// A copy on the reference device of an operand in a launch. A packed one is unpacked by its device.
Tensor read_operand(Device& device, Address address, const Layout& layout);

/// A launch that is about to run.
NodeCall read_call(const NodeSpec& spec, Device& device, const Launch& launch);

/// Runs a node on `device`, and holds the results against node_bounds(). Throws MemoryError.
Outcome check_node(const NodeCall& call, Device& device);

}  // namespace treadle::conformance
