#pragma once

// Layers are plain values over plain ops: fill one in with tensors, or make it from Parameters, with the names, shapes
// and starting values that PyTorch uses. A compiled program fuses what it can, so no layer has a fused form.
// Each make_ function throws ShapeError for a size below 1.

#include <cstdint>

#include "treadle/ops/attention.h"
#include "treadle/ops/image.h"
#include "treadle/ops/recurrent.h"
#include "treadle/parameters.h"

namespace treadle {

// ---- Linear maps and embeddings ----

enum class Bias : bool { no, yes };

/// x [..., in] times the transpose of weight [out, in], plus the bias [out] if there is one.
struct Linear {
  Tensor weight;
  Tensor bias;

  Tensor operator()(const Tensor& x) const;
};

Linear make_linear(const Parameters& own, std::int64_t in, std::int64_t out, Bias bias = Bias::yes);

/// Rows of table [rows, width], as f32.
struct Embedding {
  Tensor table;

  Tensor operator()(const Tensor& ids) const;
};

Embedding make_embedding(const Parameters& own, std::int64_t rows, std::int64_t width);

// ---- Norms ----

/// rms_norm(x) * gain
struct RmsNorm {
  Tensor gain;
  float epsilon = 0;

  Tensor operator()(const Tensor& x) const;
};

RmsNorm make_rms_norm(const Parameters& own, std::int64_t width, float epsilon = 1e-6F);

/// layer_norm(x) * gain + shift
struct LayerNorm {
  Tensor gain;
  Tensor shift;
  float epsilon = 0;

  Tensor operator()(const Tensor& x) const;
};

LayerNorm make_layer_norm(const Parameters& own, std::int64_t width, float epsilon = 1e-5F);

/// group_norm(x) * gain + shift for x [batch, channels, ...], with a gain and a shift for each channel.
struct GroupNorm {
  Tensor gain;
  Tensor shift;
  std::int64_t groups = 1;
  float epsilon = 0;

  Tensor operator()(const Tensor& x) const;
};

GroupNorm make_group_norm(const Parameters& own, std::int64_t groups, std::int64_t channels, float epsilon = 1e-5F);

// ---- Attention ----

/// Each [..., tokens, kv_heads, head_dim].
struct KeysAndValues {
  Tensor keys;
  Tensor values;
};

/// attention() between four projections.
struct MultiHeadAttention {
  Linear query;
  Linear key;
  Linear value;
  Linear output;
  std::int64_t head_dim = 0;

  /// Self-attention over x [..., tokens, width].
  Tensor operator()(const Tensor& x, const AttentionOptions& options = {}) const;

  /// Cross-attention to a context that project() has prepared, which serves any number of calls.
  Tensor operator()(const Tensor& x, const KeysAndValues& context, const AttentionOptions& options = {}) const;
  KeysAndValues project(const Tensor& context) const;
};

/// A size that is left at 0 takes the value that its comment gives.
struct AttentionSizes {
  std::int64_t width = 0;
  std::int64_t heads = 0;
  /// heads
  std::int64_t kv_heads = 0;
  /// width / heads
  std::int64_t head_dim = 0;
  /// width
  std::int64_t context_width = 0;
};

/// The projections are named as the members are.
MultiHeadAttention make_attention(const Parameters& own, AttentionSizes sizes, Bias bias = Bias::yes);

// ---- Convolution and recurrence ----

/// conv1d(), plus the bias [out] if there is one.
struct Conv1d {
  Tensor weight;
  Tensor bias;
  Conv1dOptions options;

  Tensor operator()(const Tensor& x) const;
};

Conv1d make_conv1d(const Parameters& own, std::int64_t in, std::int64_t out, std::int64_t kernel,
                   const Conv1dOptions& options = {}, Bias bias = Bias::yes);

/// conv2d(), plus the bias [out] if there is one.
struct Conv2d {
  Tensor weight;
  Tensor bias;
  Conv2dOptions options;

  Tensor operator()(const Tensor& x) const;
};

Conv2d make_conv2d(const Parameters& own, std::int64_t in, std::int64_t out, Size2d kernel,
                   const Conv2dOptions& options = {}, Bias bias = Bias::yes);

/// One layer of lstm().
struct Lstm {
  LstmWeights weights;

  LstmResult operator()(const Tensor& x, const LstmState& state = {}) const { return lstm(x, weights, state); }
};

Lstm make_lstm(const Parameters& own, std::int64_t in, std::int64_t width, Bias bias = Bias::yes);

}  // namespace treadle
