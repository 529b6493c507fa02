// Each of ggml's names, by the call that docs/names.md gives for it, against what ggml's CPU back end computes.
// The inputs are in the order of ggml's arguments.

#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <optional>

#include "support/oracle.h"
#include "support/tensors.h"
#include "treadle/optimizers.h"

namespace treadle::test {
namespace {

constexpr float kEpsilon = 0.125F;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// ggml looks GELU up in a table of f16, and one rounding to f16 is 2^13 of f32.
constexpr double kThroughF16 = 8 + (1 << 13);

TEST(GgmlNames, Unary) {
  expect_oracle("ggml/ABS", [](Tensors in) { return abs(in[0]); });
  expect_oracle("ggml/COS", [](Tensors in) { return cos(in[0]); });
  expect_oracle("ggml/ELU", [](Tensors in) { return activate(in[0], Activation::elu); });
  expect_oracle("ggml/EXP", [](Tensors in) { return exp(in[0]); });
  expect_oracle("ggml/GELU", [](Tensors in) { return activate(in[0], Activation::gelu_tanh); }, kThroughF16);
  expect_oracle("ggml/GELU_ERF", [](Tensors in) { return gelu(in[0]); });
  expect_oracle("ggml/GELU_QUICK", [](Tensors in) { return activate(in[0], Activation::gelu_quick); });
  expect_oracle("ggml/HARDSIGMOID", [](Tensors in) { return activate(in[0], Activation::hardsigmoid); });
  expect_oracle("ggml/HARDSWISH", [](Tensors in) { return activate(in[0], Activation::hardswish); });
  expect_oracle("ggml/LEAKY_RELU", [](Tensors in) { return leaky_relu(in[0], 0.25); });
  expect_oracle("ggml/LOG", [](Tensors in) { return log(in[0]); });
  expect_oracle("ggml/NEG", [](Tensors in) { return -in[0]; });
  expect_oracle("ggml/RELU", [](Tensors in) { return relu(in[0]); });
  expect_oracle("ggml/SGN", [](Tensors in) { return sign(in[0]); });
  expect_oracle("ggml/SIGMOID", [](Tensors in) { return sigmoid(in[0]); });
  expect_oracle("ggml/SILU", [](Tensors in) { return silu(in[0]); });
  expect_oracle("ggml/SIN", [](Tensors in) { return sin(in[0]); });
  expect_oracle("ggml/SQR", [](Tensors in) { return square(in[0]); });
  expect_oracle("ggml/SQRT", [](Tensors in) { return sqrt(in[0]); });
  expect_oracle("ggml/STEP", [](Tensors in) { return cast(in[0] > 0, in[0].dtype()); });
  expect_oracle("ggml/TANH", [](Tensors in) { return tanh(in[0]); });
  expect_oracle("ggml/CLAMP", [](Tensors in) { return clamp(in[0], -0.5, 1.5); });
  expect_oracle("ggml/SCALE", [](Tensors in) { return scale(in[0], 1.5, -0.25); });
}

TEST(GgmlNames, Binary) {
  expect_oracle("ggml/ADD", [](Tensors in) { return in[0] + in[1]; });
  expect_oracle("ggml/ADD1", [](Tensors in) { return in[0] + in[1]; });
  expect_oracle("ggml/SUB", [](Tensors in) { return in[0] - in[1]; });
  expect_oracle("ggml/MUL", [](Tensors in) { return in[0] * in[1]; });
  expect_oracle("ggml/DIV", [](Tensors in) { return in[0] / in[1]; });
}

TEST(GgmlNames, Gated) {
  expect_oracle(
      "ggml/GEGLU",
      [](Tensors in) {
        return std::vector{gated(in[0], Activation::gelu_tanh), gated(in[1], in[2], Activation::gelu_tanh)};
      },
      kThroughF16);
  expect_oracle("ggml/GEGLU_ERF", [](Tensors in) {
    return std::vector{gated(in[0], Activation::gelu), gated(in[1], in[2], Activation::gelu)};
  });
  expect_oracle("ggml/GEGLU_QUICK", [](Tensors in) {
    return std::vector{gated(in[0], Activation::gelu_quick), gated(in[1], in[2], Activation::gelu_quick)};
  });
  expect_oracle("ggml/REGLU", [](Tensors in) {
    return std::vector{gated(in[0], Activation::relu), gated(in[1], in[2], Activation::relu)};
  });
  expect_oracle("ggml/SWIGLU", [](Tensors in) {
    return std::vector{gated(in[0], Activation::silu), gated(in[1], in[2], Activation::silu)};
  });
}

TEST(GgmlNames, ReduceAndSort) {
  expect_oracle("ggml/SUM", [](Tensors in) { return sum(in[0]); });
  expect_oracle("ggml/SUM_ROWS", [](Tensors in) { return sum(in[0], -1, true); });
  expect_oracle("ggml/MEAN", [](Tensors in) { return mean(in[0], -1, true); });
  expect_oracle("ggml/ARGMAX", [](Tensors in) { return argmax(in[0], -1); });
  expect_oracle("ggml/ARGSORT",
                [](Tensors in) { return std::vector{argsort(in[0]), argsort(in[0], -1, Order::descending)}; });
  expect_oracle("ggml/COUNT_EQUAL", [](Tensors in) { return sum(equal(in[0], in[1])); });
}

TEST(GgmlNames, Move) {
  expect_oracle("ggml/CPY", [](Tensors in) { return copy(in[0], empty(in[0].shape(), DType::f16, in[0].device())); });
  expect_oracle("ggml/DUP", [](Tensors in) { return clone(in[0]); });
  expect_oracle("ggml/CONT", [](Tensors in) { return contiguous(transpose(in[0])); });
  expect_oracle("ggml/CONCAT", [](Tensors in) { return concat({in[0], in[1]}, -2); });
  expect_oracle("ggml/REPEAT", [](Tensors in) { return tile(in[0], {2, 3}); });
  expect_oracle("ggml/ROLL", [](Tensors in) { return roll(roll(in[0], 2, -1), -1, -2); });
  expect_oracle("ggml/PAD", [](Tensors in) { return pad(pad(in[0], -1, 0, 2), -2, 0, 1); });
  expect_oracle("ggml/PAD_REFLECT_1D", [](Tensors in) { return pad(in[0], -1, 2, 1, Padding::reflect); });
  expect_oracle("ggml/SET", [](Tensors in) {
    Tensor result = clone(in[0]);
    copy(in[1], slice(slice(result, 0, 1, 3), 1, 2, 5));
    return result;
  });
  expect_oracle("ggml/ACC", [](Tensors in) {
    Tensor result = clone(in[0]);
    const Tensor view = slice(slice(result, 0, 1, 3), 1, 2, 5);
    copy(view + in[1], view);
    return result;
  });
  expect_oracle("ggml/GET_ROWS", [](Tensors in) { return take_rows(in[0], in[1]); });
  expect_oracle("ggml/SET_ROWS", [](Tensors in) { return put_rows(in[0], in[2], in[1]); });
  expect_oracle("ggml/ARANGE", [](Tensors in) { return arange(0.5, 4, 0.75, DType::f32, in[0].device()); });
  expect_oracle("ggml/DIAG_MASK_INF", [](Tensors in) { return tril(in[0], 2, -kInfinity); });
}

TEST(GgmlNames, Normalise) {
  expect_oracle("ggml/NORM", [](Tensors in) { return layer_norm(in[0], kEpsilon); });
  expect_oracle("ggml/RMS_NORM", [](Tensors in) { return rms_norm(in[0], kEpsilon); });
  expect_oracle("ggml/RMS_NORM_MUL_ADD", [](Tensors in) { return rms_norm(in[0], kEpsilon) * in[1] + in[2]; });
  expect_oracle("ggml/GROUP_NORM", [](Tensors in) { return group_norm(in[0], 3, kEpsilon); });
  expect_oracle("ggml/L2_NORM", [](Tensors in) { return l2_norm(in[0], kEpsilon); });
  expect_oracle("ggml/SOFT_MAX", [](Tensors in) {
    return softmax(in[0] * 0.25 + reshape(alibi_slopes(3, 4, in[0].device()), {-1, 1, 1}) * in[1]);
  });
}

TEST(GgmlNames, Matrix) {
  expect_oracle("ggml/MUL_MAT", [](Tensors in) { return linear(in[1], in[0]); });
  expect_oracle("ggml/MUL_MAT_ID", [](Tensors in) { return expert_linear(in[1], in[0], in[2]); });
  expect_oracle("ggml/OUT_PROD", [](Tensors in) { return matmul(transpose(in[1]), in[0]); });
}

TEST(GgmlNames, PositionAndAttention) {
  expect_oracle("ggml/ROPE", [](Tensors in) {
    const Tensor table = rope_table(in[1], rope_frequencies(8, 10000));
    return std::vector{rope(in[0], table), rope(in[0], table, RopePairing::interleaved)};
  });
  expect_oracle("ggml/FLASH_ATTN_EXT", [](Tensors in) {
    const Tensor slopes = reshape(alibi_slopes(4, 4, in[0].device()), {-1, 1, 1});
    return attention(transpose(in[0], 0, 1), transpose(in[1], 0, 1), transpose(in[2], 0, 1),
                     {.scale = 0.75F, .soft_cap = 2, .bias = slopes * in[3]});
  });
  expect_oracle("ggml/TIMESTEP_EMBEDDING", [](Tensors in) { return timestep_embedding(in[0], 8, 1000); });
}

TEST(GgmlNames, Image) {
  expect_oracle("ggml/IM2COL", [](Tensors in) {
    return transpose(unfold(in[0], {2, 3}, {.stride = {1, 2}, .padding = {0, 1}, .dilation = {2, 1}}));
  });
  expect_oracle("ggml/CONV_2D", [](Tensors in) {
    return conv2d(in[1], in[0], {.stride = {1, 2}, .padding = {0, 1}, .dilation = {2, 1}});
  });
  expect_oracle("ggml/CONV_2D_DW", [](Tensors in) {
    return conv2d(in[1], in[0], {.stride = {1, 2}, .padding = {0, 1}, .dilation = {2, 1}, .groups = 2});
  });
  expect_oracle("ggml/CONV_TRANSPOSE_1D", [](Tensors in) { return conv_transpose1d(in[1], in[0], {.stride = 2}); });
  expect_oracle("ggml/CONV_TRANSPOSE_2D", [](Tensors in) { return conv_transpose2d(in[1], in[0], {.stride = 2}); });
  expect_oracle("ggml/POOL_2D", [](Tensors in) {
    const PoolOptions options{.stride = Size2d(1, 2), .padding = {0, 1}};
    return std::vector{max_pool2d(in[0], {2, 3}, options), avg_pool2d(in[0], {2, 3}, options)};
  });
  expect_oracle("ggml/UPSCALE", [](Tensors in) {
    return std::vector{resize(in[0], {8, 6}, Interpolation::nearest), resize(in[0], {8, 6}, Interpolation::bilinear),
                       resize(in[0], 5, Interpolation::bilinear_corners)};
  });
}

TEST(GgmlNames, Recurrent) {
  expect_oracle("ggml/SSM_CONV", [](Tensors in) {
    const std::vector<Tensor> steps = split(transpose(in[0]), {2, 3}, 1);
    return causal_conv(steps[1], in[1], steps[0]).output;
  });
  expect_oracle("ggml/SSM_SCAN", [](Tensors in) {
    const Scanned result =
        selective_scan(in[1], softplus(in[2]), in[3], in[4], in[5], transpose(index_select(in[0], 0, in[6])));
    return std::vector{result.output, transpose(result.state)};
  });
  expect_oracle("ggml/RWKV_WKV6", [](Tensors in) {
    const Scanned result = rwkv6(in[2], in[0], in[1], in[4], in[3], in[5]);
    return std::vector{result.output, result.state};
  });
  expect_oracle("ggml/RWKV_WKV7", [](Tensors in) {
    const Scanned result = rwkv7(in[0], in[2], in[3], in[1], in[4], in[5], transpose(in[6]));
    return std::vector{result.output, transpose(result.state)};
  });
  expect_oracle("ggml/GATED_LINEAR_ATTN", [](Tensors in) {
    const Scanned result = gated_linear_attention(in[2] * 0.75, in[0], in[1], in[3], in[4]);
    return std::vector{result.output, result.state};
  });
}

TEST(GgmlNames, Training) {
  expect_oracle("ggml/CROSS_ENTROPY_LOSS", [](Tensors in) { return cross_entropy(in[0], in[1]); });
  expect_oracle("ggml/CROSS_ENTROPY_LOSS_BACK", [](Tensors in) { return cross_entropy(in[0], in[1]); });
  expect_oracle("ggml/GET_ROWS_BACK", [](Tensors in) { return take_rows(in[0], in[1]); });
  expect_oracle("ggml/REPEAT_BACK", [](Tensors in) { return tile(in[0], {2, 3}); });
  expect_oracle("ggml/RMS_NORM_BACK", [](Tensors in) { return rms_norm(in[0], kEpsilon); });
  expect_oracle("ggml/ROPE_BACK",
                [](Tensors in) { return rope(in[0], rope_table(in[1], rope_frequencies(8, 10000))); });
  expect_oracle("ggml/SILU_BACK", [](Tensors in) { return silu(in[0]); });
  expect_oracle("ggml/SOFT_MAX_BACK", [](Tensors in) { return softmax(in[0] * 0.75); });

  // An optimiser cannot be made in a trace, so the compiled run resets the one that its device's eager run made.
  Tensor parameter;
  std::optional<AdamW> optimizer;
  expect_oracle("ggml/OPT_STEP_ADAMW", [&](Tensors in) {
    if (!parameter || &parameter.device() != &in[0].device()) {
      parameter = zeros_like(in[0]);
      optimizer.emplace(
          std::vector{parameter},
          AdamWOptions{
              .learning_rate = 0.125, .beta1 = 0.75, .beta2 = 0.875, .epsilon = 1.0 / 64, .weight_decay = 0.25});
    }
    for (const auto& [name, state] : optimizer->state()) copy(zeros_like(state), state);
    copy(in[0], parameter);
    for (int step = 0; step < 3; ++step) optimizer->step(std::array{select(in[1], 0, step)});
    return clone(parameter);
  });
}

}  // namespace
}  // namespace treadle::test
