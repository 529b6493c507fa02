// The recurrences over a flat batch, held against the public ones, which recurrent_test.cpp holds against PyTorch.

#include "ops/slot_recurrence.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

constexpr std::int64_t kTime = 21;
constexpr std::int64_t kSlots = 3;

struct Recurrence {
  const char* name;
  Shape state;
  /// Those that have a row for each token.
  std::vector<Tensor> inputs;
  std::function<Tensor(const Tensor& state, Tensors in, const TokenSlots& places)> over_slots;
  /// The public op's output, for one whole sequence.
  Tensor expected;
};

Tensor one_sequence(const Tensor& x) { return unsqueeze(x, 0); }

Recurrence convolution() {
  const Tensor x = noise({kTime, 4200}, 1);
  const Tensor weight = noise({4200, 4}, 2);
  return {"slot_conv",
          {kSlots, 3, 4200},
          {x},
          [=](const Tensor& state, Tensors in, const TokenSlots& places) {
            return slot_conv(state, in[0], transpose(to(weight, state.device())), places);
          },
          causal_conv(one_sequence(x), weight).output};
}

Recurrence selective() {
  constexpr std::int64_t kChannels = 300;
  const Tensor x = noise({kTime, kChannels}, 1);
  const Tensor step = sigmoid(noise({kTime, kChannels}, 2));
  const Tensor rate = -exp(noise({kChannels, 16}, 3));
  const Tensor b = noise({kTime, 16}, 4);
  const Tensor c = noise({kTime, 16}, 5);
  const auto one_group = [](const Tensor& rows) { return reshape(rows, {1, kTime, 1, 16}); };
  return {"slot_selective_scan",
          {kSlots, 16, kChannels},
          {x, step, b, c},
          [=](const Tensor& state, Tensors in, const TokenSlots& places) {
            return slot_selective_scan(state, in[0], in[1], transpose(to(rate, state.device())), in[2], in[3], places);
          },
          selective_scan(reshape(x, {1, kTime, kChannels, 1}), one_sequence(step), rate, one_group(b), one_group(c))
              .output};
}

Recurrence delta_rule() {
  const Tensor q = noise({kTime, 2, 40}, 1);
  const Tensor k = l2_norm(noise({kTime, 2, 40}, 2), 1e-6F);
  const Tensor v = noise({kTime, 6, 70}, 3);
  const Tensor decay = sigmoid(noise({kTime, 6}, 4));
  const Tensor beta = sigmoid(noise({kTime, 6}, 5));
  const auto by_head = [](const Tensor& groups) { return one_sequence(tile(groups, {1, 3, 1})); };
  return {"slot_delta_rule",
          {kSlots, 6, 40, 70},
          {q, k, v, decay, beta},
          [](const Tensor& state, Tensors in, const TokenSlots& places) {
            return slot_delta_rule(state, in[0], in[1], in[2], in[3], in[4], places);
          },
          gated_delta_rule(by_head(q), by_head(k), one_sequence(v), one_sequence(decay), one_sequence(beta)).output};
}

std::vector<Recurrence> recurrences() { return {convolution(), selective(), delta_rule()}; }

/// Advances the slots by the rows of the inputs at those positions.
Tensor advance(const Recurrence& one, const Tensor& state, const std::vector<std::int32_t>& positions,
               const std::vector<std::int32_t>& slots) {
  Device& device = state.device();
  std::vector<Tensor> inputs;
  for (const Tensor& input : one.inputs) {
    Shape shape = input.shape();
    shape[0] = std::ssize(positions);
    inputs.push_back(to(reshape(take_rows(reshape(input, {kTime, -1}), indices(positions)), shape), device));
  }
  return one.over_slots(state, inputs, {indices(positions, device), indices(slots, device)});
}

TEST(SlotRecurrences, GiveThePublicOpsBitsInAnyChunksBesideAnyNeighboursOnAnyThreads) {
  // The tokens that each slot takes in each step. All three read the same text.
  const std::vector<std::vector<std::int32_t>> steps{{1, 0, 21}, {1, 2, 0}, {14, 1, 0}, {5, 18, 0}};
  for (const Recurrence& one : recurrences()) {
    const Tensor expected = reshape(one.expected, {kTime, -1});
    for (const int threads : {1, 3}) {
      const Tensor state = filled(one.state, NAN, open_device("cpu", {.threads = threads}));
      std::vector<std::int32_t> done(kSlots);
      for (const std::vector<std::int32_t>& counts : steps) {
        std::vector<std::int32_t> positions;
        std::vector<std::int32_t> slots;
        for (const std::int32_t slot : {2, 0, 1}) {
          for (std::int32_t i = 0; i < counts[slot]; ++i) {
            positions.push_back(done[slot]++);
            slots.push_back(slot);
          }
        }
        const Tensor output = reshape(advance(one, state, positions, slots), {std::ssize(positions), -1});
        EXPECT_TRUE(same_bits(output, take_rows(expected, indices(positions)))) << one.name << ", " << threads;
      }
    }
  }
}

TEST(SlotRecurrences, RefuseBadPlacesBeforeTheyWrite) {
  for (const Recurrence& one : recurrences()) {
    const Tensor state = filled(one.state, 1);
    EXPECT_TRUE(throws<IndexError>([&] { advance(one, state, {0, 0}, {0, 3}); }, {"slot 3", "[0, 3)"}));
    EXPECT_TRUE(throws<ValueError>([&] { advance(one, state, {0, 0, 1}, {1, 2, 1}); }, {"slot 1", "neighbours"}));
    EXPECT_TRUE(throws<ValueError>([&] { advance(one, state, {1, 0}, {2, 2}); }, {"slot 2", "in order"}));
    EXPECT_TRUE(throws<TypeError>([&] { advance(one, cast(state, DType::f16), {0}, {0}); }, {"the state", "f16"}));
    EXPECT_TRUE(same_bits(state, filled(one.state, 1))) << one.name;
  }
}

}  // namespace
}  // namespace treadle::test
