#pragma once

// Norms and softmax, of floats.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

// ---- Norms, over the last axis of a float. A compiled program fuses a following `* gain + shift`. ----

/// x / sqrt(mean(x^2) + epsilon)
Tensor rms_norm(const Tensor& x, float epsilon);

/// (x - mean(x)) / sqrt(variance(x) + epsilon), with the biased variance.
Tensor layer_norm(const Tensor& x, float epsilon);

/// x / max(sqrt(sum(x^2)), epsilon)
Tensor l2_norm(const Tensor& x, float epsilon);

// ---- Norms of images ----

/// layer_norm() of `x` [batch, channels, ...] over each of `groups` runs of channels, with all their later axes.
/// Throws ShapeError unless `groups` is positive and divides the channels.
Tensor group_norm(const Tensor& x, std::int64_t groups, float epsilon);

// ---- Softmax ----
// A scale, a mask or a bias is applied first: softmax(x * scale + mask).

/// exp(x) / sum(exp(x)) along `axis`. Where all are -infinity, the result is 0.
Tensor softmax(const Tensor& x, int axis = -1);

/// x - logsumexp(x) along `axis`. Where all are -infinity, so is the result.
Tensor log_softmax(const Tensor& x, int axis = -1);

}  // namespace treadle
