#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "core/device.h"
#include "core/op.h"

namespace treadle {

/// The one way in for every op: checks the inputs, then runs the op or, while tracing, appends it to the graph.
std::vector<Tensor> apply_all(const Op& op, std::vector<Tensor> inputs);

/// The same for an op with one result.
inline Tensor apply(const Op& op, std::initializer_list<Tensor> inputs) { return apply_all(op, inputs).front(); }

/// The device's kernel for a node, from a bounded cache. Throws UnsupportedError with the device's reason.
std::shared_ptr<const Kernel> kernel_for(Device& device, const NodeSpec& spec);

/// Whether a node has no element to write, and so needs no launch.
bool writes_nothing(const NodeSpec& spec);

/// Whether two tensors' counts of live rows are the same value, or both absent.
bool same_live_rows(const Tensor& a, const Tensor& b);

}  // namespace treadle
