// The recurrences over a flat batch. Their magnitudes are found as in recurrent.cpp.

#include "ops/slot_recurrence.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/elements.h"
#include "conformance/paged_batch.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using In = std::span<const Tensor>;

struct Sizes {
  std::vector<Stretch> sequences = {{7, 1}, {0, 6}, {1, 2}, {0, 1}};
  std::int64_t heads = 4;
  std::int64_t groups = 2;
  std::int64_t keys = 5;
  std::int64_t values = 3;
  std::int64_t dead_rows = 0;
  View view = View::dense;

  std::int64_t live() const {
    return std::transform_reduce(sequences.begin(), sequences.end(), std::int64_t{0}, std::plus(),
                                 [](const Stretch& stretch) { return stretch.tokens; });
  }
  std::int64_t tokens() const { return live() + dead_rows; }
  std::int64_t channels() const { return heads * values; }

  std::string text() const {
    std::string stretches;
    for (const Stretch& one : sequences) stretches += fmt::format(",{}+{}", one.past, one.tokens);
    return fmt::format("sequences=[{}],heads={},groups={},keys={},values={},dead_rows={},view={}", stretches.substr(1),
                       heads, groups, keys, values, dead_rows, name(view));
  }
};

struct Input {
  /// Of one token, unless it is a weight.
  Shape shape;
  double spread = 1;
  double mean = 0;
  /// What it is given in the call for the magnitudes.
  double sign = 1;
  bool is_weight = false;
};

struct Recurrence {
  const char* op;
  /// Of one slot.
  Shape state;
  std::vector<Input> inputs;
  Tensor (*function)(const Tensor& state, In inputs, const TokenSlots& places);
  std::int64_t roundings;
  std::int64_t flops_per_element;
};

std::vector<Recurrence> recurrences(const Sizes& s) {
  const std::int64_t scan_roundings = (s.live() + 1) * (s.keys + 13);
  const Input keys{{s.groups, s.keys}, 1 / std::sqrt(2 * s.keys + 1)};
  return {
      // It has as many taps as the others have keys.
      {"slot_conv",
       {s.keys - 1, s.channels()},
       {{{s.channels()}}, {.shape = {s.keys, s.channels()}, .is_weight = true}},
       [](const Tensor& state, In in, const TokenSlots& places) { return slot_conv(state, in[0], in[1], places); },
       s.keys,
       2},
      {"slot_delta_rule",
       {s.heads, s.keys, s.values},
       {keys, keys, {{s.heads, s.values}, 1, 0, -1}, {{s.heads}, 0.14, 0.5}, {{s.heads}, 0.14, 0.5, -1}},
       [](const Tensor& state, In in, const TokenSlots& places) {
         return slot_delta_rule(state, in[0], in[1], in[2], in[3], in[4], places);
       },
       scan_roundings,
       7},
      {"slot_selective_scan",
       {s.keys, s.channels()},
       {{{s.channels()}},
        {{s.channels()}, 0.14, 0.5},
        {{s.keys, s.channels()}, 0.28, -1, -1, true},
        {{s.keys}},
        {{s.keys}}},
       [](const Tensor& state, In in, const TokenSlots& places) {
         return slot_selective_scan(state, in[0], in[1], in[2], in[3], in[4], places);
       },
       scan_roundings,
       7},
  };
}

Shape times(std::int64_t count, const Shape& shape) {
  Shape all{count};
  for (const std::int64_t size : shape) all.push_back(size);
  return all;
}

/// The state, the inputs, the positions, the slots and the count of live rows. One slot belongs to no sequence, and
/// that of a sequence which starts holds poison.
Operands draw(Random& random, const Recurrence& one, const Sizes& s) {
  std::vector<std::int32_t> free_slots(s.sequences.size() + 1);
  std::iota(free_slots.begin(), free_slots.end(), 0);
  random.shuffle(free_slots);
  std::vector<Stretch> stretches = s.sequences;
  random.shuffle(stretches);

  const Shape state_shape = times(std::ssize(free_slots), one.state);
  std::vector<std::byte> state = bytes_of(floats(random, state_shape));
  const std::int64_t slot_bytes = std::ssize(state) / std::ssize(free_slots);
  std::vector<std::int32_t> positions;
  std::vector<std::int32_t> slots;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    if (stretches[i].past == 0) std::fill_n(state.begin() + free_slots[i] * slot_bytes, slot_bytes, kPoison);
    for (std::int64_t t = 0; t < stretches[i].tokens; ++t) {
      positions.push_back(static_cast<std::int32_t>(stretches[i].past + t));
      slots.push_back(free_slots[i]);
    }
  }

  Operands operands{from_bytes(state, state_shape, DType::f32, reference())};
  for (const Input& input : one.inputs) {
    const Shape shape = input.is_weight ? input.shape : times(s.tokens(), input.shape);
    const Tensor values = floats(random, shape, DType::f32, input.spread, input.mean);
    operands.emplace_back(viewed(input.is_weight ? values : with_poisoned_rows(values, s.live()), s.view));
  }
  const View index_view = s.view == View::broadcast || s.view == View::splat ? View::dense : s.view;
  for (std::vector<std::int32_t>* indices : {&positions, &slots}) {
    indices->resize(s.tokens(), -1);
    operands.emplace_back(viewed(from_values(*indices, {s.tokens()}, reference()), index_view));
  }
  operands.emplace_back(row_limit(s.live()));
  return operands;
}

Tensor run(const Recurrence& one, const Sizes& s, const Tensor& state, In operands) {
  const auto rows = [&](const Tensor& x) { return s.dead_rows > 0 ? with_live_rows(x, operands.back()) : x; };
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < one.inputs.size(); ++i) {
    inputs.push_back(one.inputs[i].is_weight ? operands[i + 1] : rows(operands[i + 1]));
  }
  return one.function(state, inputs, {rows(operands.last(3)[0]), rows(operands.last(3)[1])});
}

void add_checked(Cases& cases, const Recurrence& one, const Sizes& s) {
  // A copy is advanced, so that the magnitudes too start from the state that was drawn.
  const auto function = [=](In in) {
    const Tensor state = clone(in[0]);
    return std::vector{run(one, s, state, in), state};
  };
  const auto magnitudes = [=](In in) {
    std::vector<Tensor> alike(in.begin(), in.end());
    alike[0] = abs(in[0]);
    for (std::size_t i = 0; i < one.inputs.size(); ++i) alike[i + 1] = abs(in[i + 1]) * one.inputs[i].sign;
    return function(alike);
  };
  add_rounded(
      cases, one.op, s.text(), [=](Random& random) { return draw(random, one, s); }, function, magnitudes,
      static_cast<double>(one.roundings));
}

}  // namespace

void add_slot_recurrence_cases(Cases& cases) {
  std::vector<Sizes> checked{{.sequences = {{3, 0}}, .dead_rows = 2},
                             {.dead_rows = 3},
                             {.sequences = {{9, 1}}, .groups = 4, .keys = 16, .values = 32},
                             {.heads = 1, .groups = 1, .keys = 1, .values = 1},
                             {.sequences = {{0, 19}, {2, 3}}, .heads = 9, .groups = 3, .keys = 4, .values = 67},
                             {.sequences = {{5, 2}, {0, 2}}, .heads = 2, .groups = 1, .keys = 130, .values = 35}};
  for (const View view : kViews) checked.push_back({.view = view});
  for (const Sizes& s : checked) {
    for (const Recurrence& one : recurrences(s)) add_checked(cases, one, s);
  }

  // Those of a model that uses each, in the order of recurrences().
  Sizes timed[] = {{.heads = 1, .groups = 1, .keys = 4, .values = 8192},
                   {.heads = 32, .groups = 16, .keys = 128, .values = 128},
                   {.heads = 1, .groups = 1, .keys = 16, .values = 1536}};
  for (std::size_t i = 0; i < std::size(timed); ++i) {
    for (const std::int64_t tokens : {256, 1}) {
      timed[i].sequences = {{100, tokens}};
      const Sizes& s = timed[i];
      const Recurrence one = recurrences(s)[i];
      add_timed(
          cases, one.op, s.text(), [=](Random& random) { return draw(random, one, s); },
          [=](In in) { return std::vector{run(one, s, in[0], in)}; },
          static_cast<double>(one.flops_per_element * tokens * s.keys * s.channels()));
    }
  }
}

}  // namespace treadle::conformance
