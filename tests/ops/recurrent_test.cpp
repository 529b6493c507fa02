#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/state_scan.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

std::vector<Tensor> all(const Scanned& result) { return {result.output, result.state}; }
std::vector<Tensor> all(const LstmResult& result) { return {result.output, result.state.hidden, result.state.cell}; }

TEST(Lstm, AgreesWithPyTorch) {
  expect_oracle("recurrent/lstm",
                [](Tensors in) { return all(lstm(in[0], {in[1], in[2], in[3], in[4]}, {in[5], in[6]})); });
  expect_oracle("recurrent/lstm_bare", [](Tensors in) { return lstm(in[0], {in[1], in[2]}).output; });
  expect_oracle("recurrent/lstm_last_cell", [](Tensors in) { return lstm(in[0], {in[1], in[2]}).state.cell; });
}

TEST(CausalConv, AgreesWithPyTorch) {
  for (const char* name : {"recurrent/causal_conv", "recurrent/causal_conv_short"}) {
    expect_oracle(name, [](Tensors in) { return all(causal_conv(in[0], in[1], in[2])); });
  }
}

TEST(Scans, AgreeWithTheirPapers) {
  expect_oracle("recurrent/gla",
                [](Tensors in) { return all(gated_linear_attention(in[0], in[1], in[2], in[3], in[4])); });
  expect_oracle("recurrent/gla_bare",
                [](Tensors in) { return gated_linear_attention(in[0], in[1], in[2], in[3]).output; });
  expect_oracle("recurrent/gla_last_state",
                [](Tensors in) { return gated_linear_attention(in[0], in[1], in[2], in[3]).state; });
  for (const char* name : {"recurrent/delta_by_head", "recurrent/delta_by_key"}) {
    expect_oracle(name, [](Tensors in) { return all(gated_delta_rule(in[0], in[1], in[2], in[3], in[4], in[5])); });
  }
  expect_oracle("recurrent/rwkv6", [](Tensors in) { return all(rwkv6(in[0], in[1], in[2], in[3], in[4], in[5])); });
  expect_oracle("recurrent/rwkv7",
                [](Tensors in) { return all(rwkv7(in[0], in[1], in[2], in[3], in[4], in[5], in[6])); });
  for (const char* name : {"recurrent/mamba", "recurrent/mamba_wide", "recurrent/mamba2"}) {
    expect_oracle(name, [](Tensors in) { return all(selective_scan(in[0], in[1], in[2], in[3], in[4], in[5])); });
  }
}

// ---- The same bits ----

constexpr std::int64_t kTime = 21;
const std::vector<std::pair<std::int64_t, std::int64_t>> kChunks{{0, 1}, {1, 1}, {1, 14}, {14, kTime}};

Device& cpu_with(int threads) { return open_device("cpu", {.threads = threads}); }

TEST(Lstm, GivesTheSameBitsInChunksOnOtherThreadsAndAlone) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const auto weights_on = [&](Device& device) {
      const auto weight = [&](const Shape& shape) { return cast(noise(shape, 1, device, 0.1), dtype); };
      return LstmWeights{weight({268, 9}), weight({268, 67}), weight({268})};
    };
    const Tensor x = cast(noise({kTime, 11, 9}, 2, cpu_with(1)), dtype);
    const LstmResult whole = lstm(x, weights_on(cpu_with(1)));

    LstmWeights packed = weights_on(cpu_with(3));
    packed.weight_hh = pack(packed.weight_hh);
    LstmState state;
    for (const auto& [start, stop] : kChunks) {
      const LstmResult part = lstm(slice(to(x, cpu_with(3)), 0, start, stop), packed, state);
      EXPECT_TRUE(same_bits(part.output, slice(whole.output, 0, start, stop))) << start;
      state = part.state;
    }
    EXPECT_TRUE(same_bits(state.hidden, whole.state.hidden));
    EXPECT_TRUE(same_bits(state.cell, whole.state.cell));
    EXPECT_TRUE(same_bits(lstm(slice(to(x, cpu_with(3)), 1, 7, 8), packed).output, slice(whole.output, 1, 7, 8)));
  }
}

/// Each call, on steps [start, stop) of `all_v` and of fixed other operands.
std::map<std::string, std::function<Scanned(const Tensor& state)>> calls_on(const Tensor& all_v, std::int64_t start,
                                                                            std::int64_t stop) {
  std::uint64_t seed = 0;
  const auto fixed = [&](const Shape& shape) { return cast(noise(shape, ++seed, all_v.device(), 0.2), all_v.dtype()); };
  const auto series = [&](const Shape& shape) { return slice(fixed(shape), 1, start, stop); };
  const Tensor q = series({2, kTime, 2, 19});
  const Tensor k = series({2, kTime, 2, 19});
  const Tensor v = slice(all_v, 1, start, stop);
  const Tensor by_key = series({2, kTime, 4, 19}) + 0.5;
  const Tensor by_head = series({2, kTime, 4}) + 0.7;
  const Tensor table = fixed({4, 19}) - 1;
  const Tensor taps = fixed({35, 4});
  return {
      {"causal_conv", [=](const Tensor& state) { return causal_conv(select(v, 2, 0), taps, state); }},
      {"gla", [=](const Tensor& state) { return gated_linear_attention(q, k, v, by_key, state); }},
      {"delta", [=](const Tensor& state) { return gated_delta_rule(q, k, v, by_key, by_head, state); }},
      {"rwkv6", [=](const Tensor& state) { return rwkv6(q, k, v, by_key, table, state); }},
      {"rwkv7", [=](const Tensor& state) { return rwkv7(q, k, v, by_key, k, q, state); }},
      {"mamba", [=](const Tensor& state) { return selective_scan(v, by_head, table, k, q, state); }},
      {"mamba2", [=](const Tensor& state) { return selective_scan(v, by_head, select(table, 1, 0), k, q, state); }},
  };
}

TEST(Scans, GiveTheSameBitsInChunksAndOnOtherThreads) {
  for (const DType dtype : {DType::f32, DType::f16}) {
    const Tensor v = cast(noise({2, kTime, 4, 35}, 99, cpu_with(1)), dtype);
    for (const auto& [name, call] : calls_on(v, 0, kTime)) {
      const Scanned whole = call({});
      Tensor state;
      for (const auto& [start, stop] : kChunks) {
        const Scanned part = calls_on(to(v, cpu_with(3)), start, stop).at(name)(state);
        EXPECT_TRUE(same_bits(part.output, slice(whole.output, 1, start, stop))) << name << " from " << start;
        state = part.state;
      }
      EXPECT_TRUE(same_bits(state, whole.state)) << name;
    }
  }
}

// ---- Gradients ----

TEST(Lstm, PassesGradientsThroughPackedWeights) {
  const Tensor x = noise({4, 2, 32}, 1);
  const LstmWeights plain{quantize(noise({20, 32}, 2, cpu(), 0.2), DType::q8_0), noise({20, 5}, 3)};
  const auto gradient_with = [&](const LstmWeights& weights) {
    Tape tape({x});
    return tape.gradients(sum(lstm(x, weights).output)).front();
  };
  const Tensor expected = gradient_with(plain);
  EXPECT_GT(to_floats(max(abs(expected))).front(), 0.01F);
  EXPECT_TRUE(same_bits(gradient_with({pack(plain.weight_ih), pack(plain.weight_hh)}), expected));
}

TEST(Scans, GradientsHoldFewStates) {
  const Layout series = dense_layout(DType::f32, {1, 4096, 1, 128});
  const Layout state = dense_layout(DType::f32, {1, 1, 128, 128});
  const NodeSpec spec{ops::StateScanBackward{ops::ScanForm::plain},
                      {series, series, series, state, series, series, state},
                      {series, series, series, state, series}};
  EXPECT_LT(kernel_for(cpu_with(1), spec)->scratch_bytes(), 2 * 64 * extent_bytes(state));
}

// ---- Errors ----

TEST(Lstm, NamesWhatDoesNotFit) {
  const Tensor x = zeros({3, 2, 5});
  const Tensor ih = zeros({8, 5});
  const Tensor hh = zeros({8, 2});
  EXPECT_TRUE(throws<ShapeError>([&] { lstm(zeros({3, 5}), {ih, hh}); }, {"lstm", "the input [3, 5]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { lstm(x, {ih, zeros({8, 3})}); }, {"lstm", "weight_hh is [8, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { lstm(x, {zeros({8, 4}), hh}); }, {"lstm", "weight_ih is [8, 4], not [8, 5]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { lstm(x, {ih, hh, {}, zeros({1})}); }, {"lstm", "bias_hh is [1], not [8]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { lstm(x, {ih, hh}, {{}, zeros({1, 2})}); }, {"lstm", "the cell is [1, 2]"}));
  EXPECT_TRUE(throws<TypeError>([&] { lstm(cast(x, DType::i32), {ih, hh}); }, {"lstm", "the input is i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { lstm(x, {cast(ih, DType::i32), hh}); }, {"lstm", "weight_ih is i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { lstm(x, {ih, cast(hh, DType::i8)}); }, {"lstm", "weight_hh is i8"}));
  EXPECT_TRUE(throws<ValueError>([&] { lstm(x, {ih}); }, {"lstm", "weight_hh is no tensor"}));
  EXPECT_TRUE(throws<DeviceError>([&] { lstm(x, {to(ih, reference()), hh}); }, {"lstm", "weight_ih is on"}));
}

TEST(CausalConv, NamesWhatDoesNotFit) {
  const Tensor x = zeros({1, 3, 5});
  EXPECT_TRUE(throws<ShapeError>([&] { causal_conv(x, zeros({5, 0})); }, {"causal_conv", "no taps"}));
  EXPECT_TRUE(throws<ShapeError>([&] { causal_conv(x, zeros({1, 4})); }, {"causal_conv", "[1, 4], not [5, 4]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { causal_conv(x, zeros({5, 4}), zeros({1, 4, 5})); }, {"the state", "[1, 3, 5]"}));
  EXPECT_TRUE(throws<TypeError>([&] { causal_conv(x, pack(zeros({5, 4}))); }, {"causal_conv", "is packed"}));
}

TEST(Scans, NameWhatDoesNotFit) {
  const Tensor k = zeros({1, 3, 2, 5});
  const Tensor v = zeros({1, 3, 4, 6});
  const Tensor by_head = zeros({1, 3, 4});
  EXPECT_TRUE(throws<ShapeError>([&] { gated_linear_attention(k, k, zeros({1, 3, 3, 6}), by_head); },
                                 {"gated_linear_attention", "[1, 3, 2, 5]", "do not divide", "[1, 3, 3, 6]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gated_linear_attention(k, k, zeros({1, 2, 4, 6}), by_head); }, {"time"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gated_linear_attention(v, k, v, by_head); }, {"q is [1, 3, 4, 6]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gated_linear_attention(k, k, v, v); }, {"the decay", "not [1, 3, 4, 5]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gated_delta_rule(k, k, v, by_head, v); }, {"gated_delta_rule", "beta"}));
  EXPECT_TRUE(throws<ShapeError>([&] { rwkv6(k, k, v, by_head, zeros({5})); }, {"rwkv6", "the bonus", "not [4, 5]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { rwkv7(k, k, v, by_head, k, k, zeros({1, 4, 6, 5})); },
                                 {"rwkv7", "the state is [1, 4, 6, 5], not [1, 4, 5, 6]"}));
  EXPECT_TRUE(
      throws<ShapeError>([&] { selective_scan(v, by_head, zeros({5}), k, k); }, {"selective_scan", "the rate"}));
  EXPECT_TRUE(throws<TypeError>([&] { rwkv7(k, k, v, by_head, cast(k, DType::i32), k); }, {"rwkv7", "a is i32"}));
  EXPECT_TRUE(throws<DeviceError>([&] { rwkv7(k, k, v, by_head, k, to(k, reference())); }, {"rwkv7", "b is on"}));
}

}  // namespace
}  // namespace treadle::test
