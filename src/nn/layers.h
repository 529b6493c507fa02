#pragma once

// Layers are plain values over plain ops. A compiled program fuses what it can, so none of them has a fused form.

#include "treadle/ops.h"

namespace treadle {

/// x [..., in] times the transpose of weight [out, in], plus the bias [out] if there is one.
struct Linear {
  Tensor weight;
  Tensor bias;

  Tensor operator()(const Tensor& x) const;
};

/// Rows of table [rows, width], as f32.
struct Embedding {
  Tensor table;

  Tensor operator()(const Tensor& ids) const { return take_rows(table, ids); }
};

struct RmsNorm {
  Tensor gain;
  float epsilon = 0;

  Tensor operator()(const Tensor& x) const { return rms_norm(x, epsilon) * gain; }
};

struct LayerNorm {
  Tensor gain;
  Tensor shift;
  float epsilon = 0;

  Tensor operator()(const Tensor& x) const { return layer_norm(x, epsilon) * gain + shift; }
};

struct FeedForward {
  Linear up;
  Linear down;
  Activation activation = Activation::relu;

  Tensor operator()(const Tensor& x) const { return down(activate(up(x), activation)); }
};

/// SwiGLU and its kin.
struct GatedFeedForward {
  Linear gate;
  Linear up;
  Linear down;
  Activation activation = Activation::silu;

  Tensor operator()(const Tensor& x) const;
};

}  // namespace treadle
