#pragma once

// Positions of tokens.

#include <cstdint>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

// ---- Rotary position embedding ----

/// base^(-2 i / rotary_dims) for each pair i: radians per position. Scale them to stretch a context.
std::vector<double> rope_frequencies(std::int64_t rotary_dims, double base);

/// f32 [..., 2, pairs] for i32 `positions` [...]: `magnitude` times the cosines, then the sines, of
/// position * frequency.
Tensor rope_table(const Tensor& positions, std::vector<double> frequencies, float magnitude = 1.0F);

enum class RopePairing : std::uint8_t {
  half,         ///< channel i turns with i + pairs, as in Hugging Face checkpoints
  interleaved,  ///< channel 2 i turns with 2 i + 1
};

/// Turns the first 2 * pairs channels of each head of float `x` [..., heads, head_dim] by `table` [..., 2, pairs].
/// The other channels pass through.
Tensor rope(const Tensor& x, const Tensor& table, RopePairing pairing = RopePairing::half);

}  // namespace treadle
