// Functions of one tensor, the backward ops of those and of the activations, and the soft cap.

#include "ops/unary.h"

#include <fmt/core.h>

#include <functional>
#include <limits>
#include <utility>

#include "conformance/cases/activations.h"
#include "conformance/cases/forms.h"
#include "core/apply.h"

namespace treadle::conformance {
namespace {

using Inputs = std::span<const Tensor>;
using Function = std::function<Tensor(const Tensor&)>;
using Plain = std::pair<const char*, Tensor (*)(const Tensor&)>;
using Kind = ops::UnaryFunction::Kind;

/// With the unit that storing adds, this is 4 units in the last place of a value just below a power of two.
constexpr double kElementary = 3;
const Form kAnyFloats{.data = Data::any};
const Form kModelSized{.shape = {512, 3072}};

std::vector<Form> with_any_floats(std::vector<Form> forms) {
  forms.push_back(kAnyFloats);
  return forms;
}

/// The result may be off by `roundings` of itself, or not at all if that is 0.
void add_function(Cases& cases, const char* op, const std::string& prefix, const std::vector<Form>& forms,
                  double roundings, const Function& function) {
  const TensorFunction call = [=](Inputs in) { return as_list(function(in[0])); };
  for (const Form& form : forms) {
    if (roundings == 0) {
      add_exact(cases, op, prefix + form.params(), form.draw(1), call);
    } else {
      add_rounded(cases, op, prefix + form.params(), form.draw(1), call, call, roundings);
    }
  }
}

void add_functions(Cases& cases) {
  const std::vector<Form> bell = with_any_floats(few_forms(Data::bell));
  const std::vector<Form> positive = with_any_floats(few_forms(Data::positive));
  for (const Plain& exact : {Plain{"abs", abs}, Plain{"sign", sign}, Plain{"square", square}}) {
    add_function(cases, exact.first, "", bell, 0, exact.second);
    add_function(cases, exact.first, "", integer_forms(Data::any), 0, exact.second);
  }
  for (const Plain& exact : {Plain{"floor", floor}, Plain{"ceil", ceil}, Plain{"round", round}}) {
    add_function(cases, exact.first, "", bell, 0, exact.second);
  }
  for (const Plain& smooth : {Plain{"sin", sin}, Plain{"cos", cos}, Plain{"tanh", tanh}, Plain{"sigmoid", sigmoid},
                              Plain{"softplus", softplus}}) {
    add_function(cases, smooth.first, "", bell, kElementary, smooth.second);
  }
  for (const Plain& smooth : {Plain{"sqrt", sqrt}, Plain{"rsqrt", rsqrt}, Plain{"log", log}}) {
    add_function(cases, smooth.first, "", positive, kElementary, smooth.second);
  }
  add_function(cases, "exp", "", with_any_floats(all_forms(Data::bell)), kElementary,
               [](const Tensor& x) { return exp(x); });

  for (const double exponent : {3.0, 0.3, -1.5, -2.0, 0.0}) {
    add_function(cases, "pow", fmt::format("exponent={},", exponent), positive, kElementary,
                 [=](const Tensor& x) { return pow(x, exponent); });
  }
  add_function(cases, "leaky_relu", "slope=0.1,", bell, 0, [](const Tensor& x) { return leaky_relu(x, 0.1); });
  add_function(cases, "scale", "factor=0.3,bias=-1.7,", bell, 0, [](const Tensor& x) { return scale(x, 0.3, -1.7); });
  for (const double high : {2.0, std::numeric_limits<double>::infinity()}) {
    const std::string prefix = fmt::format("low=-1,high={},", high);
    const Function clamped = [=](const Tensor& x) { return clamp(x, -1, high); };
    add_function(cases, "clamp", prefix, bell, 0, clamped);
    add_function(cases, "clamp", prefix, integer_forms(Data::any), 0, clamped);
  }
}

void add_unary_backward(Cases& cases, const char* op, ops::UnaryFunction function, Data data) {
  const TensorFunction call = [=](Inputs in) { return apply_all(ops::UnaryBackward{function}, {in[0], in[1]}); };
  for (const Form& form : few_forms(data)) add_rounded(cases, op, form.params(), form.draw(2), call, call, 8);
}

TensorFunction activate_backward(Activation activation) {
  return [=](Inputs in) { return apply_all(ops::ActivateBackward{activation}, {in.begin(), in.end()}); };
}

/// The slope of x times a sigmoid is a sum that cancels, so its error follows the gradient that arrives. Any other
/// slope is right relative to itself, but may be flushed to 0.
TensorFunction backward_magnitudes(Activation activation) {
  const bool cancels = activation >= Activation::silu && activation <= Activation::gelu_quick;
  return [=](Inputs in) {
    std::vector<Tensor> sizes = activate_backward(activation)(in);
    const Tensor gradient = abs(cast(in[1], DType::f32));
    const Tensor arriving = in.size() > 2 ? gradient * abs(cast(in[2], DType::f32)) : gradient;
    sizes[0] = abs(cast(sizes[0], DType::f32)) + arriving * (cancels ? 1 : 0x1p-100);
    if (in.size() > 2 && cancels) sizes[1] = gradient * abs(cast(in[0], DType::f32));
    return sizes;
  };
}

void add_activate_backward(Cases& cases, Activation activation) {
  const std::string prefix = fmt::format("activation={},", name(activation));
  const TensorFunction call = activate_backward(activation);
  const TensorFunction magnitudes = backward_magnitudes(activation);
  for (const Form& form : activation == Activation::silu ? all_forms(Data::bell) : few_forms(Data::bell)) {
    add_rounded(cases, "activate_backward", prefix + form.params(), form.draw(2), call, magnitudes, 12);
    add_rounded(cases, "gated_backward", prefix + form.params(), form.draw(3), call, magnitudes, 12);
  }
  for (const double spread : {1e-12, 40.0, 1e18}) {
    const auto draw = [=](Random& random) -> Operands {
      return {floats(random, {3, 67}, DType::f32, spread), floats(random, {3, 67})};
    };
    add_rounded(cases, "activate_backward", fmt::format("{}spread={}", prefix, spread), draw, call, magnitudes, 12);
  }
}

void add_soft_caps(Cases& cases) {
  // A quotient may be off by 5 roundings, and a product after tanh adds 2.
  constexpr double kRoundings = kElementary + 9;
  const std::vector<Form> forms = with_any_floats(all_forms(Data::bell));
  const Function multiplied = [](const Tensor& x) { return tanh(x * 0.7) * 30; };
  const Function divided = [](const Tensor& x) { return 3 * tanh(x / 3); };
  for (const Form& form : forms) {
    if (form.dtype != DType::f32) continue;
    add_function(cases, "fused_soft_cap", "inner=multiply,", {form}, kRoundings, multiplied);
    add_function(cases, "fused_soft_cap", "inner=divide,", {form}, kRoundings, divided);
  }
  add_function(cases, "fused_soft_cap", "inner=reciprocal,", {{.data = Data::positive}}, kRoundings,
               [](const Tensor& x) { return tanh(3 / x) * 3; });
  add_timed(cases, "fused_soft_cap", kModelSized.params(), kModelSized.draw(1),
            [=](Inputs in) { return as_list(divided(in[0])); });
}

void add_timed_functions(Cases& cases) {
  const Form positive{.shape = kModelSized.shape, .data = Data::positive};
  for (const Plain& timed : {Plain{"exp", exp}, Plain{"log", log}, Plain{"sin", sin}, Plain{"tanh", tanh}}) {
    add_timed(cases, timed.first, positive.params(), positive.draw(1),
              [=](Inputs in) { return as_list(timed.second(in[0])); });
  }
  add_timed(cases, "sqrt_backward", positive.params(), positive.draw(2),
            [](Inputs in) { return apply_all(ops::UnaryBackward{{Kind::sqrt}}, {in[0], in[1]}); });

  const std::string gelu_params = "activation=gelu," + kModelSized.params();
  add_timed(cases, "activate", gelu_params, kModelSized.draw(1), [](Inputs in) { return as_list(gelu(in[0])); });
  add_timed(cases, "activate_backward", gelu_params, kModelSized.draw(2), activate_backward(Activation::gelu));
  const std::string silu_params = "activation=silu," + kModelSized.params();
  add_timed(cases, "gated", silu_params, kModelSized.draw(2),
            [](Inputs in) { return as_list(gated(in[0], in[1], Activation::silu)); });
  add_timed(cases, "gated_backward", silu_params, kModelSized.draw(3), activate_backward(Activation::silu));
}

}  // namespace

void add_unary_cases(Cases& cases) {
  add_functions(cases);

  add_unary_backward(cases, "abs_backward", {Kind::abs}, Data::few);
  add_unary_backward(cases, "square_backward", {Kind::square}, Data::bell);
  add_unary_backward(cases, "sqrt_backward", {Kind::sqrt}, Data::positive);
  add_unary_backward(cases, "rsqrt_backward", {Kind::rsqrt}, Data::positive);
  add_unary_backward(cases, "sin_backward", {Kind::sin}, Data::bell);
  add_unary_backward(cases, "cos_backward", {Kind::cos}, Data::bell);
  add_unary_backward(cases, "pow_backward", {Kind::pow, 0.3F}, Data::positive);
  add_unary_backward(cases, "leaky_relu_backward", {Kind::leaky_relu, 0.1F}, Data::few);
  add_unary_backward(cases, "clamp_backward", {Kind::clamp, -1, 1}, Data::few);
  for (const Activation activation : kActivations) add_activate_backward(cases, activation);

  add_soft_caps(cases);
  add_timed_functions(cases);
}

}  // namespace treadle::conformance
