#pragma once

// Recurrences over time. Each takes the state that an earlier call returned, or no tensor for zeros, and returns the
// output of every step and the last state. Operands may be of different float types: all arithmetic and every returned
// state is f32, so on the CPU a sequence run in several calls gives the same bits as in one.

#include "treadle/tensor.h"

namespace treadle {

// ---- LSTM ----

/// In PyTorch's layout. The rows hold the input, forget, candidate and output gates in turn, `width` rows each.
struct LstmWeights {
  /// [4 width, in], of any type that linear() takes.
  Tensor weight_ih;
  /// [4 width, width], a float. When calls have few steps, pack() both weights first.
  Tensor weight_hh;
  /// Each [4 width], or no tensor.
  Tensor bias_ih;
  Tensor bias_hh;
};

/// Each [batch, width], or no tensor for zeros.
struct LstmState {
  Tensor hidden;
  Tensor cell;
};

struct LstmResult {
  /// [time, batch, width]: the hidden state after each step, in the type of `x`.
  Tensor output;
  LstmState state;
};

/// One layer over x [time, batch, in]. At each step,
///
///     i, f, g, o = weight_ih x + bias_ih + weight_hh hidden + bias_hh
///     cell = sigmoid(f) cell + sigmoid(i) tanh(g)
///     hidden = sigmoid(o) tanh(cell)
LstmResult lstm(const Tensor& x, const LstmWeights& weights, const LstmState& state = {});

// ---- Causal convolution ----

struct Scanned {
  Tensor output;
  Tensor state;
};

/// Convolves each channel of x [batch, time, channels] over time with its row of weight [channels, taps]:
/// output[t] is the sum over j of weight[j] x[t - (taps - 1) + j], in the shape and type of `x`. The state,
/// [batch, taps - 1, channels], holds the steps before the first. Throws ShapeError if there are no taps.
Scanned causal_conv(const Tensor& x, const Tensor& weight, const Tensor& state = {});

// ---- Recurrences on a matrix ----
// Each head has a matrix S [keys, values], so a state is [batch, heads, keys, values]. `v` is
// [batch, time, heads, values], and the output has its shape and type. `q` and `k` are [batch, time, groups, keys],
// where a group serves heads / groups neighbouring heads; any scale is the caller's to put on `q`. `decay` is the
// factor itself, not its logarithm: [batch, time, heads, keys], or [batch, time, heads] for one that all keys share.
// Gradients recompute the matrices from checkpoints, and hold about 2 sqrt(time) of them at once.

/// S = diag(decay) S + k v^T, then output = S^T q.
Scanned gated_linear_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay,
                               const Tensor& state = {});

/// S = diag(decay) S, then S = S + beta k (v - S^T k)^T, then output = S^T q, with beta [batch, time, heads].
Scanned gated_delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay, const Tensor& beta,
                         const Tensor& state = {});

/// output = (S + diag(bonus) k v^T)^T q, then S = diag(decay) S + k v^T, with bonus [heads, keys]. RWKV calls `q` the
/// receptance.
Scanned rwkv6(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay, const Tensor& bonus,
              const Tensor& state = {});

/// S = diag(decay) S + b (S^T a)^T + k v^T, then output = S^T q, with `a` and `b` in the shape of `k`. The RWKV-7 paper
/// writes the transpose of this S.
Scanned rwkv7(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay, const Tensor& a, const Tensor& b,
              const Tensor& state = {});

/// Mamba's scan: S = diag(exp(step rate)) S + step b x^T, then output = S^T c. `x`, `b` and `c` are laid out as `v`,
/// `k` and `q`. `step` is [batch, time, heads], after its softplus. `rate`, the papers' A, is [heads] in Mamba-2, and
/// [heads, keys] in Mamba, where each channel is a head of one value. The skip term D x is the caller's to add.
Scanned selective_scan(const Tensor& x, const Tensor& step, const Tensor& rate, const Tensor& b, const Tensor& c,
                       const Tensor& state = {});

}  // namespace treadle
