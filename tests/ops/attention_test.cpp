#include "treadle/ops/attention.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/attention.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/resource_cap.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

/// attention() of the first three inputs, under the options that `options` makes of all of them.
template <class Options>
void expect_attention(const std::string& name, const Options& options) {
  expect_oracle("attention/" + name, [&](Tensors in) { return attention(in[0], in[1], in[2], options(in)); });
}

void expect_attention(const std::string& name, const AttentionOptions& options = {}) {
  expect_attention(name, [&](Tensors /*in*/) { return options; });
}

TEST(Attention, MatchesPyTorch) {
  expect_attention("plain");
  expect_attention("scaled", {.scale = 0.25F});
  expect_attention("grouped");
  expect_attention("shared_keys");
}

TEST(Attention, HidesKeysAsPyTorchDoes) {
  expect_attention("causal", {.causal = true});
  expect_attention("more_queries", {.causal = true});
  expect_attention("one_sided", {.causal = true, .window = {.before = 2}});
  expect_attention("two_sided", {.window = {2, 1}});
  expect_attention("key_mask", [](Tensors in) { return AttentionOptions{.key_mask = in[3]}; });
}

TEST(Attention, TakesSequencesOfUnequalLength) {
  expect_attention("offsets", [](Tensors in) {
    return AttentionOptions{.causal = true, .query_offsets = in[3], .key_offsets = in[4]};
  });
  expect_oracle("attention/packed", [](Tensors in) {
    return attention(select(in[0], 1, 0), select(in[0], 1, 1), select(in[0], 1, 2), {.query_offsets = in[1]});
  });
}

TEST(Attention, DecodesAgainstACache) {
  expect_attention("decode", [](Tensors in) { return AttentionOptions{.causal = true, .key_lengths = in[3]}; });
  expect_attention("decode_masked", [](Tensors in) { return AttentionOptions{.key_mask = in[3]}; });
}

TEST(Attention, AddsTermsAsPyTorchDoes) {
  expect_attention("bias", [](Tensors in) { return AttentionOptions{.bias = in[3]}; });
  expect_attention("shared_bias", [](Tensors in) { return AttentionOptions{.bias = in[3]}; });
  expect_attention("soft_cap", [](Tensors in) { return AttentionOptions{.soft_cap = 0.75F, .bias = in[3]}; });
  expect_attention("alibi", [](Tensors in) { return AttentionOptions{.slopes = in[3]}; });
  expect_oracle("attention/alibi_slopes",
                [](Tensors /*in*/) { return std::vector{alibi_slopes(8), alibi_slopes(12), alibi_slopes(3, 5)}; });
}

TEST(Attention, TakesRelativePositions) {
  expect_attention(
      "t5", [](Tensors in) { return AttentionOptions{.scale = 1.0F, .relative = {.table = take_rows(in[3], in[4])}}; });
  expect_oracle("attention/transformer_xl", [](Tensors in) {
    const RelativePositions relative{.table = in[3], .queries = (in[0] + select(in[4], 0, 1)) / std::sqrt(3.0)};
    return attention(in[0] + select(in[4], 0, 0), in[1], in[2], {.relative = relative});
  });
  expect_attention("decomposed",
                   [](Tensors in) { return AttentionOptions{.relative = decomposed_positions(in[0], in[3], in[4])}; });
  expect_oracle("attention/in_windows", [](Tensors in) {
    const Tensor windows = reshape(transpose(reshape(pad(in[0], 0, 0, 1), {2, 2, 2, 2, -1}), 1, 2), {4, 4, 3, 1, 2});
    const Tensor q = select(windows, 2, 0);
    const Tensor result =
        attention(q, select(windows, 2, 1), select(windows, 2, 2), {.relative = decomposed_positions(q, in[1], in[2])});
    return slice(reshape(transpose(reshape(result, {2, 2, 2, 2, -1}), 1, 2), {4, 4, 1, 2}), 0, 0, 3);
  });
}

TEST(Attention, GivesItsMap) {
  expect_oracle("attention/map", [](Tensors in) { return attention_map(in[0], in[1], {.causal = true}); });
  expect_oracle("attention/with_mean_map", [](Tensors in) {
    const AttentionOptions options{.bias = in[3]};
    return std::vector{attention(in[0], in[1], in[2], options), mean(attention_map(in[0], in[1], options), -3)};
  });
}

TEST(Attention, OneProgramServesACacheWhileItFills) {
  const Tensor q = noise({300, 4, 16}, 1);
  const Tensor kv = noise({300, 2, 16}, 2);
  const Tensor cache = filled({300, 2, 16}, std::nanf(""));
  Program step = compile([&](const Tensor& query,
                             const Tensor& length) { return attention(query, cache, cache, {.key_lengths = length}); },
                         slice(q, 0, 0, 1), indices({1}));
  for (std::int32_t length = 1; length <= 300; ++length) {
    copy(select(kv, 0, length - 1), select(cache, 0, length - 1));
    const Tensor query = slice(q, 0, length - 1, length);
    const Tensor so_far = slice(kv, 0, 0, length);
    ASSERT_TRUE(same_bits(step(query, indices({length})), attention(query, so_far, so_far))) << length;
  }
}

/// The result and the gradients of q, k and v.
std::vector<Tensor> with_gradients(const std::vector<Tensor>& qkv, const Tensor& seed,
                                   const AttentionOptions& options) {
  Tape tape(qkv);
  const Tensor result = attention(qkv[0], qkv[1], qkv[2], options);
  std::vector<Tensor> all = tape.gradients({&result, 1}, {&seed, 1});
  all.push_back(result);
  return all;
}

TEST(Attention, BitsDoNotDependOnTheThreads) {
  for (const std::int64_t queries : {1, 600}) {
    const auto run = [&](int threads) {
      Device& device = open_device("cpu", {.threads = threads});
      return with_gradients(
          {noise({queries, 2, 8}, 1, device), noise({1300, 1, 8}, 2, device), noise({1300, 1, 8}, 3, device)},
          noise({queries, 2, 8}, 4, device), {.causal = true, .window = {.before = 900}});
    };
    const std::vector<Tensor> alone = run(1);
    for (const int threads : {2, 3}) {
      const std::vector<Tensor> shared = run(threads);
      for (std::size_t i = 0; i < alone.size(); ++i)
        EXPECT_TRUE(same_bits(alone[i], shared[i])) << queries << ", " << threads << ", " << i;
    }
  }
}

TEST(Attention, BitsDoNotDependOnTheOtherSequences) {
  const std::vector<std::int32_t> queries = {0, 37, 38, 190};
  const std::vector<std::int32_t> keys = {0, 37, 700, 1300};
  const std::vector qkv = {noise({190, 2, 8}, 1), noise({1300, 1, 8}, 2), noise({1300, 1, 8}, 3)};
  const Tensor seed = noise({190, 2, 8}, 4);
  const std::vector<Tensor> together =
      with_gradients(qkv, seed, {.causal = true, .query_offsets = indices(queries), .key_offsets = indices(keys)});
  for (std::size_t own = 0; own < 3; ++own) {
    const auto part = [&](const Tensor& x) {
      const std::vector<std::int32_t>& offsets = x.size(0) == queries.back() ? queries : keys;
      return slice(x, 0, offsets[own], offsets[own + 1]);
    };
    const std::vector<Tensor> alone =
        with_gradients({part(qkv[0]), part(qkv[1]), part(qkv[2])}, part(seed), {.causal = true});
    for (std::size_t i = 0; i < alone.size(); ++i)
      EXPECT_TRUE(same_bits(alone[i], part(together[i]))) << own << ", " << i;
  }
}

TEST(Attention, EachGradientIsTheSameWhenAskedForAlone) {
  const std::vector qkv = {noise({20, 2, 8}, 1), noise({30, 1, 8}, 2), noise({30, 1, 8}, 3)};
  const Tensor seed = noise({20, 2, 8}, 4);
  const std::vector<Tensor> all = with_gradients(qkv, seed, {});
  for (std::size_t i = 0; i < qkv.size(); ++i) {
    Tape tape({qkv[i]});
    const Tensor result = attention(qkv[0], qkv[1], qkv[2]);
    EXPECT_TRUE(same_bits(tape.gradients({&result, 1}, {&seed, 1})[0], all[i])) << i;
  }
}

TEST(Attention, ALaterKeyThatIsNotFiniteSpoilsNoEarlierQuery) {
  for (const std::int64_t queries : {2, 40}) {
    const Tensor q = noise({queries, 1, 8}, 1);
    const Tensor kv = noise({40, 1, 8}, 2);
    const Tensor clean = attention(q, kv, kv, {.causal = true});
    copy(filled({}, std::numeric_limits<float>::infinity()), select(kv, 0, 39));
    const Tensor spoilt = attention(q, kv, kv, {.causal = true});
    EXPECT_TRUE(same_bits(slice(spoilt, 0, 0, queries - 1), slice(clean, 0, 0, queries - 1)));
    EXPECT_TRUE(std::isnan(to_floats(spoilt).back()));
  }
}

TEST(Attention, MemoryIsLinearInTheLength) {
  using Roles = ops::AttentionRoles;
  constexpr std::int64_t kTokens = 16384;
  const Layout tokens = dense_layout(DType::f32, {kTokens, 4, 64});
  const Layout log_totals = dense_layout(DType::f32, {kTokens, 4});
  const Roles qkv{1U << Roles::kQueries | 1U << Roles::kKeys | 1U << Roles::kValues};
  const ops::Attention forward{.given = qkv, .scale = 1, .before = kTokens, .after = kTokens};
  const auto bytes = [](const Op& op, const std::vector<Layout>& inputs) {
    NodeSpec spec{op, inputs};
    std::int64_t total = 0;
    for (const Result& result : op.infer(inputs).results) {
      spec.outputs.push_back(result.layout);
      total += extent_bytes(result.layout);
    }
    return total + kernel_for(open_device("cpu", {.threads = 2}), spec)->scratch_bytes();
  };
  // One result and three gradients, and little else.
  EXPECT_LT(bytes(forward, {tokens, tokens, tokens}) +
                bytes(ops::AttentionBackward{forward, qkv}, {tokens, tokens, tokens, tokens, tokens, log_totals}),
            5 * extent_bytes(tokens));
}

TEST(Attention, RefusesOperandsThatDoNotFit) {
  const ResourceCap cap;
  const Tensor q = noise({5, 4, 8}, 1);
  const Tensor kv = noise({6, 2, 8}, 2);
  EXPECT_TRUE(throws<ShapeError>([&] { attention(noise({5, 8}, 1), kv, kv); }, {"attention", "q [5, 8]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { attention(q, noise({6, 2, 7}, 1), kv); }, {"[5, 4, 8]", "[6, 2, 7]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { attention(q, kv, noise({7, 2, 8}, 1)); }, {"[6, 2, 8]", "[7, 2, 8]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { attention_map(q, noise({6, 3, 8}, 1)); }, {"attention_map", "heads"}));
  EXPECT_TRUE(
      throws<ShapeError>([&] { attention(noise({2, 5, 4, 8}, 1), kv, noise({3, 6, 2, 8}, 1)); }, {"broadcast"}));
  EXPECT_TRUE(throws<TypeError>([&] { attention(q, cast(kv, DType::i8), kv); }, {"attention", "k is i8"}));
  EXPECT_TRUE(throws<DeviceError>([&] { attention(q, to(kv, reference()), kv); }, {"attention"}));
  EXPECT_TRUE(
      throws<LimitError>([&] { attention_map(q, broadcast_to(slice(kv, 0, 0, 1), {1LL << 31, 2, 8})); }, {"2^31"}));
  EXPECT_TRUE(throws<ValueError>([&] { alibi_slopes(0); }, {"alibi_slopes"}));
  EXPECT_TRUE(throws<ShapeError>([&] { decomposed_positions(q, noise({3, 8}, 1), noise({5, 8}, 1)); }, {"2 by 3"}));
  EXPECT_TRUE(throws<ShapeError>([&] { decomposed_positions(q, noise({2, 8}, 1), noise({5, 8}, 1)); }, {"vertical"}));
  EXPECT_TRUE(throws<LimitError>([] { alibi_slopes((1 << 20) + 1); }, {"2^20"}));
}

TEST(Attention, RefusesOptionsThatMakeNoSense) {
  const auto with = [](const AttentionOptions& options) {
    return [=] { attention(noise({5, 4, 8}, 1), noise({6, 2, 8}, 2), noise({6, 2, 8}, 3), options); };
  };
  const Tensor table = noise({9, 4}, 1);
  EXPECT_TRUE(throws<ValueError>(with({.scale = std::nanf("")}), {"scale"}));
  EXPECT_TRUE(throws<ValueError>(with({.window = {.before = -1}}), {"window"}));
  EXPECT_TRUE(throws<ValueError>(with({.soft_cap = -1}), {"soft cap"}));
  EXPECT_TRUE(throws<TypeError>(with({.key_mask = noise({6}, 1)}), {"key_mask", "i8"}));
  EXPECT_TRUE(throws<ShapeError>(with({.bias = noise({6, 5}, 1)}), {"bias [6, 5]", "[4, 5, 6]"}));
  EXPECT_TRUE(throws<ShapeError>(with({.slopes = noise({2}, 1)}), {"slopes [2]"}));
  EXPECT_TRUE(throws<ValueError>(with({.relative = {.grid_width = 2}}), {"no table"}));
  EXPECT_TRUE(throws<ValueError>(with({.relative = {.table = table, .origin = 9}}), {"origin 9"}));
  EXPECT_TRUE(throws<ValueError>(with({.relative = {.table = table, .grid_width = -1}}), {"grid"}));
  EXPECT_TRUE(throws<ShapeError>(with({.relative = {.table = noise({9, 3}, 1)}}), {"relative.table [9, 3]"}));
  EXPECT_TRUE(
      throws<ShapeError>(with({.relative = {noise({9, 4, 2}, 1), noise({5, 4, 3}, 1)}}), {"[5, 4, 3]", "[9, 4, 2]"}));
  EXPECT_TRUE(throws<ValueError>(with({.key_offsets = indices({0, 6})}), {"query_offsets"}));
  EXPECT_TRUE(
      throws<ShapeError>(with({.query_offsets = indices({0, 5}), .key_offsets = indices({0, 1, 6})}), {"key_offsets"}));
  EXPECT_TRUE(throws<TypeError>(with({.key_lengths = noise({1}, 1)}), {"key_lengths", "i32"}));
}

TEST(Attention, RefusesOffsetsAndLengthsThatLeaveTheOperands) {
  for (Device* device : {&reference(), &cpu()}) {
    const Tensor x = noise({6, 2, 8}, 1, *device);
    const auto with = [&](const AttentionOptions& options) { return [=] { attention(x, x, x, options); }; };
    const auto list = [&](const std::vector<std::int32_t>& values) { return indices(values, *device); };
    EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({0, 7})}), {"attention", "query_offsets", "7"}));
    EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({-1, 6})}), {"query_offsets"}));
    EXPECT_TRUE(throws<IndexError>(with({.query_offsets = list({0, 4, 3})}), {"query_offsets"}));
    EXPECT_TRUE(
        throws<IndexError>(with({.query_offsets = list({0, 6}), .key_offsets = list({0, 7})}), {"key_offsets"}));
    EXPECT_TRUE(throws<IndexError>(with({.key_lengths = list({7})}), {"key_lengths"}));
    EXPECT_TRUE(throws<IndexError>(with({.key_lengths = list({-1})}), {"key_lengths"}));
    EXPECT_TRUE(
        throws<IndexError>(with({.query_offsets = list({0, 2, 6}), .key_lengths = list({3, 3})}), {"key_lengths"}));
  }
}

}  // namespace
}  // namespace treadle::test
