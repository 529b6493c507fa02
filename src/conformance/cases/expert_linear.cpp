// expert_linear, and linear with a weight that has outer axes.

#include <fmt/core.h>

#include "base/sizes.h"
#include "conformance/case.h"
#include "conformance/cases/products.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

struct Mixture {
  DType type = DType::f32;
  bool packed = true;
  /// The last axis is rounded up to whole blocks.
  Shape experts = {3, 19, 45};
  Shape ids = {5, 2};
  /// Whether each choice has an input of its own.
  bool each = false;
  DType dtype = DType::f32;
  View view = View::dense;

  Shape weight_shape() const { return {experts[0], experts[1], round_up(experts[2], block_size(type))}; }
  Shape x_shape() const { return each ? Shape{ids[0], ids[1], weight_shape()[2]} : Shape{ids[0], weight_shape()[2]}; }

  std::string params() const {
    return fmt::format("experts={}{},packed={:d},x={}{},ids={},view={}", name(type), text(weight_shape()), packed,
                       name(dtype), text(x_shape()), text(ids), name(view));
  }

  Operands operator()(Random& random) const {
    return {viewed(exact_activations(random, x_shape(), dtype), view),
            {viewed(weights(random, weight_shape(), type), packed ? View::dense : view), packed},
            viewed(integers(random, ids, 0, experts[0] - 1, each ? DType::i64 : DType::i32), view)};
  }
};

std::vector<Tensor> mix(std::span<const Tensor> in) { return {expert_linear(in[0], in[1], in[2])}; }

/// The bound of linear(), in which a block's largest weight stands for the others. The activations round exactly.
void add_bounded(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function,
                 std::int64_t width) {
  const auto magnitudes = [=](std::span<const Tensor> in) {
    std::vector<float> sizes = to_floats(magnitudes_of(in[1]));
    for (auto block = sizes.begin(); is_quantized(in[1].dtype()) && block != sizes.end(); block += kActivationBlock) {
      std::fill_n(block, kActivationBlock, float{*std::max_element(block, block + kActivationBlock)});
    }
    std::vector<Tensor> operands(in.begin(), in.end());
    operands[0] = magnitudes_of(in[0]);
    operands[1] = from_values(sizes, in[1].shape(), in[1].device());
    return function(operands);
  };
  add_rounded(cases, std::move(op), std::move(params), std::move(draw), function, magnitudes,
              static_cast<double>(width + 8));
}

void add_mixture(Cases& cases, const Mixture& m) {
  add_bounded(cases, "expert_linear", m.params(), m, mix, m.weight_shape()[2]);
}

void add_backward(Cases& cases, const Mixture& m) {
  const auto draw = [=](Random& random) {
    Operands operands = m(random);
    operands.emplace_back(floats(random, {m.ids[0], m.ids[1], m.experts[1]}, m.dtype));
    return operands;
  };
  // The magnitudes of any weight are floats, which have a gradient: that of the input is picked out.
  const auto function = [=](std::span<const Tensor> in) {
    std::vector<Tensor> gradients = backward(mix)(in);
    if (!is_float(m.type)) gradients.resize(1);
    return gradients;
  };
  add_sums_of_products(cases, "expert_linear_backward", m.params(), draw, function,
                       std::max(m.experts[1] + m.ids[1], m.ids.count()));
}

void add_dead_rows(Cases& cases, const Mixture& m) {
  const auto draw = [=](Random& random) -> Operands {
    const std::int64_t live = random.integer(0, m.ids[0] - 1);
    const Operands whole = m(random);
    return {with_poisoned_rows(whole[0].tensor, live), whole[1], with_poisoned_rows(whole[2].tensor, live),
            row_limit(live)};
  };
  const auto function = [](std::span<const Tensor> in) {
    return as_list(expert_linear(with_live_rows(in[0], in[3]), in[1], with_live_rows(in[2], in[3])));
  };
  add_bounded(cases, "expert_linear", m.params() + ",live_rows=some", draw, function, m.weight_shape()[2]);
}

void add_batched(Cases& cases, const Shape& x, const Shape& weight, DType type, bool packed) {
  add_bounded(
      cases, "linear", fmt::format("weight={}{},packed={:d},x={}", name(type), text(weight), packed, text(x)),
      [=](Random& random) -> Operands {
        return {exact_activations(random, x), {weights(random, weight, type), packed}};
      },
      [](std::span<const Tensor> in) { return as_list(linear(in[0], in[1])); }, x[-1]);
}

}  // namespace

void add_expert_linear_cases(Cases& cases) {
  for (const DType type : weight_types()) add_mixture(cases, {type, true, {3, 11, 45}, {12, 2}});
  for (const DType type : {DType::f32, DType::f16, DType::q4_0}) {
    for (const bool packed : {true, false}) {
      add_mixture(cases, {type, packed, {5, 19, 45}, {1, 2}, true});
      add_mixture(cases, {type, packed, {2, 391, 7}, {3, 1}});
      add_mixture(cases, {type, packed, {2, 5, 7}, {210, 2}});
      add_backward(cases, {type, packed, {4, 7, 45}, {3, 2}, packed});
    }
  }
  // Experts so many and so tall that one thread takes all of one, in several blocks.
  add_mixture(cases, {DType::q4_0, true, {20, 391, 32}, {100, 2}});
  add_mixture(cases, {DType::f16, true, {20, 3075, 3}, {30, 2}});
  add_backward(cases, {DType::f32, false, {2, 3, 5}, {280, 2}, true});
  add_backward(cases, {DType::f32, false, {2, 261, 3}, {2, 2}});
  add_backward(cases, {DType::q8_0, true, {2, 3, 288}, {2, 2}});
  add_backward(cases, {DType::f32, false, {2, 3, 5}, {0, 2}});
  for (const DType dtype : {DType::f16, DType::bf16}) add_mixture(cases, {.type = DType::q8_0, .dtype = dtype});
  for (const View view : std::span(kViews).subspan(1))
    add_mixture(cases, {.packed = false, .each = true, .view = view});
  for (const Shape& ids : {Shape{0, 2}, Shape{3, 0}}) add_mixture(cases, {.ids = ids});
  for (const Shape& experts : {Shape{2, 0, 5}, Shape{2, 5, 0}}) add_mixture(cases, {.experts = experts});
  add_dead_rows(cases, {.type = DType::q4_0, .ids = {16, 2}});

  for (const bool packed : {true, false}) {
    add_batched(cases, {3, 5, 64}, {3, 7, 64}, DType::q8_0, packed);
    add_batched(cases, {2, 6, 5, 64}, {2, 3, 7, 64}, DType::q4_0, packed);
    add_batched(cases, {5, 33}, {3, 7, 33}, DType::f16, packed);
    add_batched(cases, {4, 1, 5, 33}, {2, 3, 7, 33}, DType::f32, packed);
  }
  add_batched(cases, {0, 5, 33}, {3, 7, 33}, DType::f32, false);

  for (const std::int64_t tokens : {1, 256}) {
    const Mixture m{DType::q4_k, true, {16, 768, 2048}, {tokens, 4}};
    add_timed(cases, "expert_linear", m.params(), m, mix, 2.0 * static_cast<double>(m.ids.count()) * 768 * 2048);
  }
}

}  // namespace treadle::conformance
