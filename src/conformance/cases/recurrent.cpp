// The matrix recurrences and causal_conv. Each result is a sum of products, so the same call on operands whose signs
// make all terms alike gives its magnitude. The draws keep that call from growing with time too.

#include "treadle/ops/recurrent.h"

#include <fmt/core.h>

#include <cmath>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "ops/state_scan.h"

namespace treadle::conformance {
namespace {

using In = std::span<const Tensor>;
using ops::ScanForm;

struct Sizes {
  std::int64_t batch = 2;
  std::int64_t time = 4;
  std::int64_t heads = 4;
  std::int64_t groups = 2;
  std::int64_t keys = 5;
  std::int64_t values = 3;
  DType dtype = DType::f32;
  View view = View::dense;

  std::string text() const {
    return fmt::format("dtype={},view={},batch={},time={},heads={},groups={},keys={},values={}", name(dtype),
                       name(view), batch, time, heads, groups, keys, values);
  }

  /// A term goes through a sum over the keys and a decay at each step, and then through one last sum.
  double roundings() const { return static_cast<double>((time + 1) * (keys + 12) + time + heads + values); }
  double elements() const { return static_cast<double>(batch * time * heads * keys * values); }
};

struct Input {
  Shape shape;
  double spread = 1;
  double mean = 0;
  /// What it is given in the call for the magnitudes.
  double sign = 1;
};

using Inputs = std::vector<Input>;

Draw draw_of(const Inputs& inputs, DType dtype, View view) {
  return [=](Random& random) {
    Operands operands;
    for (const Input& input : inputs) {
      operands.emplace_back(viewed(floats(random, input.shape, dtype, input.spread, input.mean), view));
    }
    return operands;
  };
}

void add_sums(Cases& cases, const char* op, std::string params, const Inputs& inputs, DType dtype, View view,
              const TensorFunction& function, double roundings) {
  const auto magnitudes = [=](In in) {
    std::vector<Tensor> alike;
    for (std::size_t i = 0; i < in.size(); ++i) alike.push_back(abs(cast(in[i], DType::f32)) * inputs[i].sign);
    return function(alike);
  };
  add_rounded(cases, op, std::move(params), draw_of(inputs, dtype, view), function, magnitudes, roundings);
}

std::vector<Tensor> both(const Scanned& scanned) { return {scanned.output, scanned.state}; }

Input queries(const Sizes& s) { return {{s.batch, s.time, s.groups, s.keys}}; }
Input short_keys(const Sizes& s) { return {queries(s).shape, 1 / std::sqrt(2 * s.keys + 1)}; }
Input values(const Sizes& s, double sign = 1) { return {.shape = {s.batch, s.time, s.heads, s.values}, .sign = sign}; }
Input state(const Sizes& s) { return {{s.batch, s.heads, s.keys, s.values}}; }
Input fractions(const Shape& shape, double sign = 1) { return {shape, 0.14, 0.5, sign}; }
Input by_key(const Sizes& s) { return fractions({s.batch, s.time, s.heads, s.keys}); }
Input by_head(const Sizes& s, double sign = 1) { return fractions({s.batch, s.time, s.heads}, sign); }
Input rates(const Shape& shape) { return {shape, 0.28, -1, -1}; }

struct Recurrence {
  const char* op;
  const char* variant;
  std::function<Inputs(const Sizes&)> inputs;
  TensorFunction function;
  /// Those of a model that uses it.
  Sizes timed;
  double flops_per_element;
};

std::vector<Recurrence> public_recurrences() {
  const auto gla = [](In in) { return both(gated_linear_attention(in[0], in[1], in[2], in[3], in[4])); };
  const auto delta = [](In in) { return both(gated_delta_rule(in[0], in[1], in[2], in[3], in[4], in[5])); };
  const auto mamba = [](In in) { return both(selective_scan(in[0], in[1], in[2], in[3], in[4], in[5])); };
  const Sizes square{1, 256, 32, 32, 64, 64};
  const Sizes grouped{1, 256, 32, 16, 128, 128};
  return {
      {"gated_delta_rule", "decay=by_head,",
       [](const Sizes& s) {
         return Inputs{queries(s), short_keys(s), values(s, -1), by_head(s), by_head(s, -1), state(s)};
       },
       delta, grouped, 7},
      {"gated_delta_rule", "decay=by_key,",
       [](const Sizes& s) {
         return Inputs{queries(s), short_keys(s), values(s, -1), by_key(s), by_head(s, -1), state(s)};
       },
       delta, grouped, 7},
      {"gated_linear_attention", "",
       [](const Sizes& s) { return Inputs{queries(s), queries(s), values(s), by_key(s), state(s)}; }, gla, square, 5},
      {"rwkv6", "",
       [](const Sizes& s) {
         return Inputs{queries(s), queries(s), values(s), by_key(s), Input{{s.heads, s.keys}}, state(s)};
       },
       [](In in) { return both(rwkv6(in[0], in[1], in[2], in[3], in[4], in[5])); }, square, 5},
      {"rwkv7", "",
       [](const Sizes& s) {
         return Inputs{queries(s), queries(s), values(s), by_key(s), short_keys(s), short_keys(s), state(s)};
       },
       [](In in) { return both(rwkv7(in[0], in[1], in[2], in[3], in[4], in[5], in[6])); }, square, 7},
      {"selective_scan", "rate=by_head,",
       [](const Sizes& s) { return Inputs{values(s), by_head(s), rates({s.heads}), queries(s), queries(s), state(s)}; },
       mamba, Sizes{1, 256, 24, 1, 128, 64}, 5},
      {"selective_scan", "rate=by_key,",
       [](const Sizes& s) {
         return Inputs{values(s), by_head(s), rates({s.heads, s.keys}), queries(s), queries(s), state(s)};
       },
       mamba, Sizes{1, 256, 1536, 1, 16, 1}, 7},
  };
}

/// Each form of the op itself, whose gradients' terms have one sign as well.
std::vector<Recurrence> backward_recurrences() {
  const auto form_of = [](ScanForm form, const char* variant, Inputs (*own)(const Sizes&)) {
    const auto inputs = [=](const Sizes& s) {
      Inputs all{queries(s), queries(s), values(s), state(s)};
      for (const Input& input : own(s)) all.push_back(input);
      all.push_back(values(s));
      all.push_back(state(s));
      return all;
    };
    const auto scan = [=](In in) { return ops::state_scan(form, {in.begin(), in.end()}); };
    const Sizes timed = form == ScanForm::selective ? Sizes{1, 256, 12, 1, 16, 128} : Sizes{1, 256, 32, 32, 64, 64};
    return Recurrence{"state_scan_backward", variant, inputs, backward(scan, 2), timed, 0};
  };
  return {
      form_of(ScanForm::plain, "form=plain,", [](const Sizes& s) { return Inputs{by_key(s)}; }),
      form_of(ScanForm::reads_first, "form=reads_first,", [](const Sizes& s) { return Inputs{by_key(s)}; }),
      form_of(ScanForm::low_rank, "form=low_rank,",
              [](const Sizes& s) { return Inputs{by_key(s), short_keys(s), short_keys(s)}; }),
      form_of(ScanForm::selective, "form=selective,",
              [](const Sizes& s) { return Inputs{fractions(values(s).shape), rates(state(s).shape)}; }),
  };
}

std::vector<Sizes> all_sizes(bool for_gradients) {
  std::vector<Sizes> sizes{{.batch = 0},
                           {.time = 0},
                           {.heads = 0, .groups = 0},
                           {.keys = 0},
                           {.values = 0},
                           {.time = 1, .groups = 4, .keys = 16, .values = 32},
                           {.batch = 1, .time = 6, .heads = 134, .groups = 1, .keys = 3, .values = 1},
                           {.batch = 1, .time = 23, .heads = 3, .groups = 3, .keys = 19, .values = 67},
                           {.batch = 1, .time = 3, .heads = 2, .groups = 1, .keys = 130, .values = 35}};
  for (const View view : kWritableViews) sizes.push_back({.view = view});
  if (for_gradients) return sizes;
  sizes.push_back({.view = View::broadcast});
  sizes.push_back({.view = View::splat});
  sizes.push_back({.dtype = DType::f16, .view = View::padded});
  sizes.push_back({.dtype = DType::bf16, .view = View::transposed});
  return sizes;
}

void add_recurrence(Cases& cases, const Recurrence& one, bool is_backward) {
  for (const Sizes& s : all_sizes(is_backward)) {
    add_sums(cases, one.op, one.variant + s.text(), one.inputs(s), s.dtype, s.view, one.function, s.roundings());
  }
  for (const std::int64_t time : {one.timed.time, std::int64_t{1}}) {
    if (is_backward && time == 1) continue;
    Sizes s = one.timed;
    s.time = time;
    add_timed(cases, one.op, one.variant + s.text(), draw_of(one.inputs(s), s.dtype, s.view), one.function,
              one.flops_per_element * s.elements());
  }
}

void add_causal_conv(Cases& cases) {
  struct Conv {
    Shape shape = {2, 5, 19};
    std::int64_t taps = 4;
    DType dtype = DType::f32;
    View view = View::dense;

    Inputs inputs() const { return {Input{shape}, Input{{shape[2], taps}}, Input{{shape[0], taps - 1, shape[2]}}}; }
    std::string text() const {
      return fmt::format("dtype={},view={},shape={},taps={}", name(dtype), name(view), conformance::text(shape), taps);
    }
  };
  const auto function = [](In in) { return both(causal_conv(in[0], in[1], in[2])); };
  std::vector<Conv> convs{{.shape = {0, 5, 3}},  {.shape = {2, 0, 3}},    {.shape = {2, 5, 0}},
                          {.shape = {3, 1, 35}}, {.shape = {1, 70, 259}}, {.taps = 1},
                          {.taps = 9},           {.dtype = DType::f16},   {.dtype = DType::bf16}};
  for (const View view : kViews) convs.push_back({.view = view});
  for (const Conv& c : convs) {
    add_sums(cases, "causal_conv", c.text(), c.inputs(), c.dtype, c.view, function, static_cast<double>(c.taps));
  }
  for (const Conv& c : {Conv{{1, 256, 1536}}, Conv{{1, 1, 1536}}}) {
    add_timed(cases, "causal_conv", c.text(), draw_of(c.inputs(), c.dtype, c.view), function,
              static_cast<double>(2 * c.taps * c.shape.count()));
  }
}

}  // namespace

void add_recurrent_cases(Cases& cases) {
  add_causal_conv(cases);
  for (const Recurrence& one : public_recurrences()) add_recurrence(cases, one, false);
  for (const Recurrence& one : backward_recurrences()) add_recurrence(cases, one, true);
}

}  // namespace treadle::conformance
