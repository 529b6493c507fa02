#include "treadle/layers.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

std::string names_and_shapes(const Parameters& parameters) {
  std::string text;
  for (const auto& [name, tensor] : parameters.named()) text += name + to_string(tensor.shape()) + " ";
  return text;
}

TEST(Layers, AgreeWithPyTorchsModules) {
  expect_oracle("layers/linear", [](Tensors in) { return Linear{in[2], in[1]}(in[0]); });
  expect_oracle("layers/embedding", [](Tensors in) { return Embedding{in[1]}(in[0]); });
  expect_oracle("layers/rms_norm", [](Tensors in) { return RmsNorm{in[1], 0.25F}(in[0]); });
  expect_oracle("layers/layer_norm", [](Tensors in) { return LayerNorm{in[2], in[1], 0.25F}(in[0]); });
  expect_oracle("layers/group_norm", [](Tensors in) { return GroupNorm{in[2], in[1], 2, 0.25F}(in[0]); });
  expect_oracle("layers/conv1d", [](Tensors in) { return Conv1d{in[2], in[1], {.stride = 2, .padding = 1}}(in[0]); });
  expect_oracle("layers/conv2d", [](Tensors in) { return Conv2d{in[2], in[1], {.padding = 1, .groups = 2}}(in[0]); });
  expect_oracle("layers/lstm", [](Tensors in) { return Lstm{{in[4], in[3], in[2], in[1]}}(in[0]).output; });
}

MultiHeadAttention attention_from(Tensors in) {
  return {{in[5], in[4]}, {in[1], in[0]}, {in[7], in[6]}, {in[3], in[2]}, 3};
}

TEST(Layers, AttentionAgreesWithPyTorch) {
  // A gradient passes through five ops, each of which rounds its result.
  constexpr double kRoundings = 5 * 8;
  expect_oracle(
      "layers/self_attention", [](Tensors in) { return attention_from(in.last(8))(in[0], {.causal = true}); },
      kRoundings);
  const auto cross = [](Tensors in) {
    const MultiHeadAttention attend = attention_from(in.last(8));
    return attend(in[0], attend.project(in[1]));
  };
  expect_oracle("layers/cross_attention", cross, kRoundings);
}

TEST(Layers, HavePyTorchsNamesAndShapes) {
  const Parameters all(1);
  make_linear(all / "a", 5, 3);
  make_linear(all / "ab", 5, 3, Bias::no);
  make_embedding(all / "b", 6, 3);
  make_rms_norm(all / "c", 5);
  make_layer_norm(all / "d", 5);
  make_group_norm(all / "e", 2, 4);
  make_conv1d(all / "f", 2, 3, 5);
  make_conv2d(all / "g", 4, 6, {3, 2}, {.groups = 2});
  make_lstm(all / "h" / "0", 3, 2);
  EXPECT_EQ(names_and_shapes(all),
            "a.bias[3] a.weight[3, 5] ab.weight[3, 5] b.weight[6, 3] c.weight[5] d.bias[5] d.weight[5] e.bias[4] "
            "e.weight[4] f.bias[3] f.weight[3, 2, 5] g.bias[6] g.weight[6, 2, 3, 2] h.0.bias_hh_l0[8] "
            "h.0.bias_ih_l0[8] h.0.weight_hh_l0[8, 2] h.0.weight_ih_l0[8, 3] ");
  EXPECT_EQ(names_and_shapes(all / "a"), "a.bias[3] a.weight[3, 5] ");

  const Parameters grouped(1);
  make_attention(grouped, {.width = 12, .heads = 4, .kv_heads = 2, .context_width = 5}, Bias::no);
  EXPECT_EQ(names_and_shapes(grouped),
            "key.weight[6, 5] output.weight[12, 12] query.weight[12, 12] value.weight[6, 5] ");
}

TEST(Layers, RefuseSizesThatMakeNoSense) {
  const Parameters all(1);
  EXPECT_TRUE(throws<ShapeError>([&] { make_linear(all, 0, 3); }, {"make_linear", "[0, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { make_attention(all, {.width = 10, .heads = 4}); }, {"4 heads", "10"}));
  EXPECT_TRUE(throws<ShapeError>([&] { make_conv2d(all, 4, 5, 3, {.groups = 2}); }, {"make_conv2d", "2 groups"}));
}

TEST(Parameters, DependOnTheSeedAndTheNameAlone) {
  const auto draw = [](const Parameters& own, const char* name) { return own.get(name, {100}, {.deviation = 1}); };
  const Parameters first(1);
  draw(first, "earlier");
  EXPECT_TRUE(same_bits(draw(first, "x"), draw(Parameters(1), "x")));
  EXPECT_FALSE(same_bits(draw(first, "x"), draw(first, "y")));
  EXPECT_FALSE(same_bits(draw(first, "x"), draw(Parameters(2), "x")));
}

TEST(Parameters, StartAsAsked) {
  const Parameters all(1);
  const auto number = [](const Tensor& x) { return to_floats(x)[0]; };
  const Tensor even = make_linear(all / "linear", 400, 100).weight;
  EXPECT_NEAR(number(min(even)), -0.05, 1e-4);
  EXPECT_NEAR(number(max(even)), 0.05, 1e-4);
  const Tensor bell = all.get("bell", {40000}, {.mean = 3, .deviation = 2});
  EXPECT_NEAR(number(mean(bell)), 3, 0.05);
  EXPECT_NEAR(std::sqrt(number(mean(square(bell - 3)))), 2, 0.05);
  EXPECT_EQ(to_floats(make_layer_norm(all / "norm", 2).gain), (Floats{1, 1}));
}

TEST(Parameters, TieTensorsOfOneName) {
  const Parameters all(1);
  const Embedding embed = make_embedding(all / "shared", 6, 3);
  const Linear head = make_linear(all / "shared", 3, 6, Bias::no);
  copy(counting({6, 3}), embed.table);
  EXPECT_TRUE(same_bits(head.weight, counting({6, 3})));
  EXPECT_EQ(all.trainable().size(), 1U);
}

TEST(Parameters, LoadFloatsAsCopiesAndFreezeTheRest) {
  const Tensor bias = cast(counting({4}), DType::bf16);
  const Parameters all({{"up.weight", quantize(noise({4, 32}, 1), DType::q8_0)}, {"up.bias", bias}});
  const Linear up = make_linear(all / "up", 32, 4);
  EXPECT_EQ(up.weight.dtype(), DType::q8_0);
  ASSERT_EQ(all.trainable().size(), 1U);
  EXPECT_TRUE(same_bits(all.trainable()[0], counting({4})));
  EXPECT_TRUE(throws<ValueError>([&] { make_linear(all / "down", 4, 32); }, {"down.weight"}));
  EXPECT_TRUE(throws<ShapeError>([&] { make_linear(all / "up", 32, 5); }, {"up.weight", "[4, 32]", "[5, 32]"}));
}

TEST(Parameters, CannotBeginInsideACompiledFunction) {
  const Parameters all(1);
  const auto layer = [&](const Tensor& x) { return make_linear(all, 2, 2)(x); };
  EXPECT_TRUE(throws<ValueError>([&] { compile(layer, counting({2})); }, {"weight", "outside"}));
}

}  // namespace
}  // namespace treadle::test
