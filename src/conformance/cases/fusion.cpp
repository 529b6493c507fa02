// Patterns that a compiled program turns into fewer kernels, and near misses that it must still get right.

#include <fmt/core.h>

#include <array>
#include <optional>

#include "conformance/case.h"
#include "conformance/cases/activations.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using enum DType;

template <class Value>
Value normalise(const Value& x, bool centred) {
  return centred ? layer_norm(x, 1e-6F) : rms_norm(x, 1e-6F);
}

struct Affine {
  bool centred;
  Shape gain = {67};
  /// Without a shape, there is no shift.
  std::optional<Shape> shift = Shape{67};
  bool swapped = false;
  bool second_reader = false;
  View view = View::dense;
  DType dtype = f32;
};

void add_affine(Cases& cases, const Affine& p) {
  add(
      cases, "fused_norm",
      fmt::format("norm={},gain={},shift={},swapped={:d},second_reader={:d},view={},dtype={}",
                  p.centred ? "layer" : "rms", text(p.gain), p.shift ? text(*p.shift) : "none", p.swapped,
                  p.second_reader, name(p.view), name(p.dtype)),
      [=](Random& random) -> Operands {
        return {viewed(floats(random, {5, 67}, p.dtype, 1e-3), p.view), viewed(floats(random, p.gain, p.dtype), p.view),
                viewed(floats(random, p.shift.value_or(Shape{}), p.dtype), p.view)};
      },
      [=](auto in) {
        const auto normed = normalise(in[0], p.centred);
        auto y = p.swapped ? in[1] * normed : normed * in[1];
        if (p.shift) y = p.swapped ? in[2] + y : y + in[2];
        return p.second_reader ? y - normed : y;
      });
}

void add_affines(Cases& cases, bool centred) {
  for (const View view : kViews) add_affine(cases, {.centred = centred, .view = view});
  add_affine(cases, {.centred = centred, .shift = std::nullopt});
  add_affine(cases, {.centred = centred, .swapped = true});
  add_affine(cases, {.centred = centred, .second_reader = true});
  add_affine(cases, {.centred = centred, .dtype = f16});
  for (const Shape& other : {Shape{}, Shape{1, 67}, Shape{5, 1}, Shape{5, 67}, Shape{2, 1, 67}}) {
    add_affine(cases, {.centred = centred, .gain = other});
    add_affine(cases, {.centred = centred, .shift = other});
  }
}

void add_gate(Cases& cases, Activation activation, const Shape& up, bool swapped) {
  add(
      cases, "fused_gate", fmt::format("activation={},up={},swapped={:d}", name(activation), text(up), swapped),
      [=](Random& random) -> Operands { return {floats(random, {5, 67}), floats(random, up)}; },
      [=](auto in) { return swapped ? in[1] * activate(in[0], activation) : activate(in[0], activation) * in[1]; });
}

constexpr std::int64_t kWidth = 256;

/// A projection with each step that may come before or after it.
struct Projection {
  DType weight = q4_0;
  std::int64_t tokens = 3;
  bool norm = false;
  bool scales = false;
  bool bias = false;
  std::optional<Activation> activation;
  /// The type of a second weight, whose product multiplies the first.
  std::optional<DType> up;
  bool residual = false;
  /// Whether the second product has the scales and a bias too.
  bool staged_up = false;
  bool packed = true;
  bool dead_rows = false;
  /// Of the activations, the scales, the bias and the residual.
  View view = View::dense;
  std::int64_t outputs = 37;
  std::int64_t width = kWidth;
};

Operands draw_projection(Random& random, const Projection& p) {
  const std::int64_t live = p.dead_rows ? random.integer(1, p.tokens - 1) : p.tokens;
  const auto rows = [&](const Tensor& x) { return viewed(with_poisoned_rows(x, live), p.view); };
  const auto vector = [&](std::int64_t size, double spread) {
    return viewed(floats(random, {size}, f32, spread), p.view);
  };
  const auto weight = [&](DType dtype) { return Operand(weights(random, {p.outputs, p.width}, dtype), p.packed); };
  return {rows(exact_activations(random, {p.tokens, p.width})),
          row_limit(live),
          vector(p.width, 1),
          weight(p.weight),
          weight(p.up.value_or(f32)),
          vector(p.outputs, p.weight == i8 ? 0.01 : 1),
          vector(p.outputs, 1),
          vector(p.outputs, 1),
          rows(floats(random, {p.tokens, p.outputs}))};
}

template <class Value>
Value project(std::span<const Value> in, const Projection& p) {
  const auto rows = [&](const Value& x) { return p.dead_rows ? with_live_rows(x, in[1]) : x; };
  const Value x = p.norm ? normalise(rows(in[0]), false) * in[2] : rows(in[0]);
  const auto product = [&](const Value& weight, const Value& bias) {
    const Value scaled = p.scales ? linear(x, weight) * in[5] : linear(x, weight);
    return p.bias ? scaled + bias : scaled;
  };
  Value y = product(in[3], in[6]);
  if (p.activation) y = activate(y, *p.activation);
  if (p.up) y = y * (p.staged_up ? product(in[4], in[7]) : linear(x, in[4]));
  return p.residual ? rows(in[8]) + y : y;
}

void add_projection(Cases& cases, const Projection& p) {
  add(
      cases, "fused_linear",
      fmt::format("weight={},tokens={},norm={:d},scales={:d},bias={:d},activation={},up={},residual={:d},staged_up={:d}"
                  ",packed={:d},"
                  "dead_rows={:d},view={},outputs={},width={}",
                  name(p.weight), p.tokens, p.norm, p.scales, p.bias, p.activation ? name(*p.activation) : "none",
                  p.up ? name(*p.up) : "none", p.residual, p.staged_up, p.packed, p.dead_rows, name(p.view), p.outputs,
                  p.width),
      [=](Random& random) { return draw_projection(random, p); }, [=](auto in) { return project(in, p); });
}

Projection with_every_step(DType weight, DType up, std::int64_t tokens) {
  return {weight, tokens, false, true, true, Activation::silu, up, true};
}

void add_projections(Cases& cases) {
  for (const DType weight : {f16, i8, q4_k}) {
    for (const std::int64_t tokens : {1, 15}) {
      add_projection(cases, {.weight = weight, .tokens = tokens, .norm = true});
      add_projection(cases, {.weight = weight, .tokens = tokens, .scales = true});
      add_projection(cases, {.weight = weight, .tokens = tokens, .bias = true});
      add_projection(cases, {.weight = weight, .tokens = tokens, .residual = true});
      add_projection(cases,
                     {.weight = weight, .tokens = tokens, .norm = true, .activation = Activation::silu, .up = weight});
      Projection wide = with_every_step(weight, weight, tokens);
      wide.outputs = 277;
      add_projection(cases, wide);
    }
    Projection p = with_every_step(weight, weight, 16);
    p.norm = p.dead_rows = true;
    add_projection(cases, p);
    p.norm = p.dead_rows = p.packed = false;
    add_projection(cases, p);
    p.staged_up = p.packed = true;
    add_projection(cases, p);
  }
  for (const Activation activation : kActivations) {
    add_projection(cases, {.bias = true, .activation = activation});
    add_projection(cases, {.activation = activation, .up = q4_0});
  }
  for (const View view : std::span(kViews).subspan(1)) {
    Projection p = with_every_step(q8_0, q8_0, 3);
    p.view = view;
    add_projection(cases, p);
    add_projection(cases, {.weight = f32, .norm = true, .view = view});
  }
  for (const std::int64_t tokens : {0, 1, 15, 300}) add_projection(cases, with_every_step(q4_k, q6_k, tokens));
  add_projection(cases, with_every_step(f32, q8_0, 3));
  // Rows so long that a device shares each among several groups, and more tokens than one of its tiles holds.
  for (const DType weight : {q4_0, f16}) {
    for (const std::int64_t tokens : {1, 40, 70, 150}) {
      Projection p = with_every_step(weight, weight, tokens);
      // Over such a row, rounding normalised activations to bytes would move a sum across the whole bend of SiLU.
      p.norm = is_float(weight);
      p.dead_rows = tokens == 150;
      p.outputs = 70;
      p.width = 2208;
      add_projection(cases, p);
    }
  }
}

/// Three products of one input, as for queries, keys and values. Only the second has a bias.
void add_siblings(Cases& cases, const std::array<DType, 3>& types, std::int64_t tokens, bool norm) {
  add(
      cases, "fused_siblings",
      fmt::format("weights=[{},{},{}],tokens={},norm={:d}", name(types[0]), name(types[1]), name(types[2]), tokens,
                  norm),
      [=](Random& random) -> Operands {
        const auto weight = [&](std::int64_t rows, DType dtype) {
          return Operand(weights(random, {rows, kWidth}, dtype), true);
        };
        return {exact_activations(random, {tokens, kWidth}),
                floats(random, {kWidth}),
                floats(random, {kWidth}),
                weight(150, types[0]),
                weight(17, types[1]),
                weight(128, types[2]),
                floats(random, {17})};
      },
      [=](auto in) {
        const auto x = norm ? normalise(in[0], true) * in[1] + in[2] : in[0];
        return std::vector{linear(x, in[3]), linear(x, in[4]) + in[6], linear(x, in[5])};
      });
}

}  // namespace

void add_fusion_cases(Cases& cases) {
  add_affines(cases, false);
  add_affines(cases, true);

  for (const Activation activation : kActivations) add_gate(cases, activation, {5, 67}, false);
  add_gate(cases, Activation::silu, {5, 67}, true);
  for (const Shape& up : {Shape{67}, Shape{2, 5, 67}}) add_gate(cases, Activation::silu, up, false);

  add_projections(cases);

  using Types = std::array<DType, 3>;
  for (const Types& types :
       {Types{q8_0, q8_0, q8_0}, Types{q4_k, q5_1, q6_k}, Types{f16, f32, bf16}, Types{q4_0, f16, i8}}) {
    for (const std::int64_t tokens : {1, 5, 27}) {
      for (const bool norm : {false, true}) add_siblings(cases, types, tokens, norm);
    }
  }
}

}  // namespace treadle::conformance
