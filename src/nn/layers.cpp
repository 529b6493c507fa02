#include "treadle/layers.h"

#include <cmath>

#include "base/fail.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/index.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

void require_sizes(std::string_view caller, const Shape& sizes) {
  for (const std::int64_t size : sizes) {
    if (size < 1) fail<ShapeError>("{}: the sizes {} must all be at least 1", caller, to_string(sizes));
  }
}

/// For a weight whose rows each sum so many terms.
Start start_for(std::int64_t terms) { return {.bound = 1 / std::sqrt(static_cast<double>(terms))}; }

Tensor bias_of(const Parameters& own, std::string_view name, Bias bias, std::int64_t size, const Start& start) {
  return bias == Bias::yes ? own.get(name, {size}, start) : Tensor();
}

/// `values` [channels], shaped to broadcast along axis 1 of `x`.
Tensor by_channel(Tensor values, const Tensor& x) {
  for (int axis = 2; axis < x.rank(); ++axis) values = unsqueeze(values, -1);
  return values;
}

Tensor with_bias(const Tensor& image, const Tensor& bias) { return bias ? image + by_channel(bias, image) : image; }

/// `shape` is the weight's, as if there were one group.
template <class Layer, class Options>
Layer make_convolution(std::string_view caller, const Parameters& own, Shape shape, const Options& options, Bias bias) {
  require_sizes(caller, shape);
  if (options.groups < 1 || shape[0] % options.groups != 0 || shape[1] % options.groups != 0) {
    fail<ShapeError>("{}: {} groups do not divide {} channels in and {} out", caller, options.groups, shape[1],
                     shape[0]);
  }
  shape[1] /= options.groups;
  const Start start = start_for(shape.count() / shape[0]);
  return {own.get("weight", shape, start), bias_of(own, "bias", bias, shape[0], start), options};
}

Tensor split_heads(const Tensor& x, std::int64_t head_dim) {
  if (head_dim < 1 || x.size(-1) % head_dim != 0) {
    fail<ShapeError>("attention: the projection {} does not hold whole heads of {}", to_string(x), head_dim);
  }
  Shape shape = x.shape();
  shape[-1] /= head_dim;
  shape.push_back(head_dim);
  return reshape(x, shape);
}

Tensor join_heads(const Tensor& x) {
  Shape shape(std::span(x.shape().begin(), x.shape().end() - 1));
  shape[-1] *= x.size(-1);
  return reshape(x, shape);
}

}  // namespace

Tensor Linear::operator()(const Tensor& x) const {
  const Tensor product = linear(x, weight);
  return bias ? product + bias : product;
}

Linear make_linear(const Parameters& own, std::int64_t in, std::int64_t out, Bias bias) {
  require_sizes("make_linear", {in, out});
  return {own.get("weight", {out, in}, start_for(in)), bias_of(own, "bias", bias, out, start_for(in))};
}

Tensor Embedding::operator()(const Tensor& ids) const { return take_rows(table, ids); }

Embedding make_embedding(const Parameters& own, std::int64_t rows, std::int64_t width) {
  require_sizes("make_embedding", {rows, width});
  return {own.get("weight", {rows, width}, {.deviation = 1})};
}

Tensor RmsNorm::operator()(const Tensor& x) const { return rms_norm(x, epsilon) * gain; }

RmsNorm make_rms_norm(const Parameters& own, std::int64_t width, float epsilon) {
  require_sizes("make_rms_norm", {width});
  return {own.get("weight", {width}, {.mean = 1}), epsilon};
}

Tensor LayerNorm::operator()(const Tensor& x) const { return layer_norm(x, epsilon) * gain + shift; }

LayerNorm make_layer_norm(const Parameters& own, std::int64_t width, float epsilon) {
  require_sizes("make_layer_norm", {width});
  return {own.get("weight", {width}, {.mean = 1}), own.get("bias", {width}, {}), epsilon};
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  return group_norm(x, groups, epsilon) * by_channel(gain, x) + by_channel(shift, x);
}

GroupNorm make_group_norm(const Parameters& own, std::int64_t groups, std::int64_t channels, float epsilon) {
  require_sizes("make_group_norm", {groups, channels});
  return {own.get("weight", {channels}, {.mean = 1}), own.get("bias", {channels}, {}), groups, epsilon};
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const AttentionOptions& options) const {
  return (*this)(x, project(x), options);
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const KeysAndValues& context,
                                      const AttentionOptions& options) const {
  return output(join_heads(attention(split_heads(query(x), head_dim), context.keys, context.values, options)));
}

KeysAndValues MultiHeadAttention::project(const Tensor& context) const {
  return {split_heads(key(context), head_dim), split_heads(value(context), head_dim)};
}

MultiHeadAttention make_attention(const Parameters& own, AttentionSizes sizes, Bias bias) {
  require_sizes("make_attention", {sizes.width, sizes.heads});
  if (sizes.head_dim == 0 && sizes.width % sizes.heads != 0) {
    fail<ShapeError>("make_attention: {} heads do not divide a width of {}; give head_dim", sizes.heads, sizes.width);
  }
  if (sizes.head_dim == 0) sizes.head_dim = sizes.width / sizes.heads;
  if (sizes.kv_heads == 0) sizes.kv_heads = sizes.heads;
  if (sizes.context_width == 0) sizes.context_width = sizes.width;
  const std::int64_t queries = Shape{sizes.heads, sizes.head_dim}.count();
  const std::int64_t keys = Shape{sizes.kv_heads, sizes.head_dim}.count();
  return {make_linear(own / "query", sizes.width, queries, bias),
          make_linear(own / "key", sizes.context_width, keys, bias),
          make_linear(own / "value", sizes.context_width, keys, bias),
          make_linear(own / "output", queries, sizes.width, bias), sizes.head_dim};
}

Tensor Conv1d::operator()(const Tensor& x) const { return with_bias(conv1d(x, weight, options), bias); }

Conv1d make_conv1d(const Parameters& own, std::int64_t in, std::int64_t out, std::int64_t kernel,
                   const Conv1dOptions& options, Bias bias) {
  return make_convolution<Conv1d>("make_conv1d", own, {out, in, kernel}, options, bias);
}

Tensor Conv2d::operator()(const Tensor& x) const { return with_bias(conv2d(x, weight, options), bias); }

Conv2d make_conv2d(const Parameters& own, std::int64_t in, std::int64_t out, Size2d kernel,
                   const Conv2dOptions& options, Bias bias) {
  return make_convolution<Conv2d>("make_conv2d", own, {out, in, kernel.height, kernel.width}, options, bias);
}

Lstm make_lstm(const Parameters& own, std::int64_t in, std::int64_t width, Bias bias) {
  require_sizes("make_lstm", {in, width});
  const Start start = start_for(width);
  const std::int64_t gates = Shape{4, width}.count();
  return {LstmWeights{own.get("weight_ih_l0", {gates, in}, start), own.get("weight_hh_l0", {gates, width}, start),
                      bias_of(own, "bias_ih_l0", bias, gates, start), bias_of(own, "bias_hh_l0", bias, gates, start)}};
}

}  // namespace treadle
