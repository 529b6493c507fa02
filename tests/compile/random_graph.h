#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "treadle/tensor.h"

namespace treadle::test {

inline constexpr std::int64_t kSide = 32;

/// Applies the graph that a seed stands for to f32 `inputs` and `weights` of any type, all [kSide, kSide]. It has
/// views, shared and unused values, writes in place, ops of each kind and every pattern that fuses. If
/// `differentiated`, the results are followed by the gradients of a loss for the inputs and the first weight, which
/// must be f32.
std::vector<Tensor> random_graph(std::uint64_t seed, std::span<const Tensor> inputs, std::span<const Tensor> weights,
                                 bool differentiated);

}  // namespace treadle::test
