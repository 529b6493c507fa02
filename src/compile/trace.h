#pragma once

#include <span>

#include "core/graph.h"
#include "treadle/program.h"

namespace treadle {

/// The graph of a function. Each input and each output has a buffer of its own, and the outputs are dense.
Graph trace(const TensorFunction& function, std::span<const Tensor> examples);

}  // namespace treadle
