#pragma once

// Norms and softmax, of floats.

#include "treadle/tensor.h"

namespace treadle {

// ---- Norms, over the last axis of a float. A compiled program fuses a following `* gain + shift`. ----

/// x / sqrt(mean(x^2) + epsilon)
Tensor rms_norm(const Tensor& x, float epsilon);

/// (x - mean(x)) / sqrt(variance(x) + epsilon), with the biased variance.
Tensor layer_norm(const Tensor& x, float epsilon);

// ---- Softmax ----

/// exp(x) / sum(exp(x)) along `axis`. Where all are -infinity, the result is 0.
Tensor softmax(const Tensor& x, int axis = -1);

/// x - logsumexp(x) along `axis`.
Tensor log_softmax(const Tensor& x, int axis = -1);

}  // namespace treadle
