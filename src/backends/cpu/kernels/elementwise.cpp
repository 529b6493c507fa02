// Arithmetic and activations.

#include "backends/cpu/kernels/elementwise.h"

#include "backends/cpu/kernels/elementary.h"
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

TREADLE_INLINE F32 keep_nan(F32 x, F32 otherwise) { return magnitude(x) >= 0.0F ? otherwise : x; }

void combine(ops::Arithmetic arithmetic, const float* a, const float* b, float* out, std::int64_t count) {
  const auto each = [&](auto function) TREADLE_INLINE_LAMBDA { map(out, count, function, a, b); };
  // clang-format off
  switch (arithmetic) {
    case ops::Arithmetic::add: return each([](F32 x, F32 y) { return x + y; });
    case ops::Arithmetic::subtract: return each([](F32 x, F32 y) { return x - y; });
    case ops::Arithmetic::multiply: return each([](F32 x, F32 y) { return x * y; });
    case ops::Arithmetic::divide: return each([](F32 x, F32 y) { return x / y; });
    case ops::Arithmetic::maximum: return each([](F32 x, F32 y) { return keep_nan(y, x < y ? y : x); });
    case ops::Arithmetic::minimum: return each([](F32 x, F32 y) { return keep_nan(y, y < x ? y : x); });
  }
  // clang-format on
}

constexpr float kQuickFactor = 1.702F;

TREADLE_INLINE F32 gelu_quick(F32 x) { return times_sigmoid(x, x * kQuickFactor); }
TREADLE_INLINE F32 relu_squared(F32 x) { return relu(x) * relu(x); }
TREADLE_INLINE F32 elu(F32 x) { return x > 0.0F ? x : expm1_in_range(clamp(x, -20, 0)); }
TREADLE_INLINE F32 hardsigmoid(F32 x) { return clamp(x + 3.0F, 0, 6) * (1.0F / 6); }
TREADLE_INLINE F32 hardswish(F32 x) { return x * hardsigmoid(x); }

template <F32 (*kFunction)(F32)>
void activate_with(const float* x, const float* up, float* out, std::int64_t count) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const F32 activated = kFunction(load_some(x + at, some));
    store_some(out + at, up != nullptr ? activated * load_some(up + at, some) : activated, some);
  });
}

void activate(Activation activation, const float* x, const float* up, float* out, std::int64_t count) {
  // clang-format off
  switch (activation) {
    case Activation::relu: return activate_with<relu>(x, up, out, count);
    case Activation::silu: return activate_with<silu>(x, up, out, count);
    case Activation::gelu: return activate_with<gelu>(x, up, out, count);
    case Activation::gelu_tanh: return activate_with<gelu_tanh>(x, up, out, count);
    case Activation::gelu_quick: return activate_with<gelu_quick>(x, up, out, count);
    case Activation::relu_squared: return activate_with<relu_squared>(x, up, out, count);
    case Activation::elu: return activate_with<elu>(x, up, out, count);
    case Activation::hardsigmoid: return activate_with<hardsigmoid>(x, up, out, count);
    case Activation::hardswish: return activate_with<hardswish>(x, up, out, count);
    case Activation::sigmoid: return activate_with<sigmoid>(x, up, out, count);
    case Activation::tanh: return activate_with<tanh>(x, up, out, count);
    case Activation::softplus: return activate_with<softplus>(x, up, out, count);
  }
  // clang-format on
}

/// A sigmoid and its slope, without the cancellation of 1 - sigmoid.
struct Logistic {
  F32 value;
  F32 slope;
};

TREADLE_INLINE Logistic logistic(F32 x) {
  const F32 small = exp_of_negative(-magnitude(x));
  const F32 larger = 1.0F / (1.0F + small);
  const F32 smaller = small * larger;
  return {x < 0.0F ? smaller : larger, smaller * larger};
}

/// The slope of x sigmoid(u), given u and x u'.
TREADLE_INLINE F32 times_sigmoid_slope(F32 argument, F32 growth) {
  const Logistic at = logistic(argument);
  return multiply_add(growth, at.slope, at.value);
}

/// Past this the smooth slopes are at their limits, and a product that overflowed would make NaN of them.
TREADLE_INLINE F32 bounded(F32 x) { return clamp(x, -100, 100); }

TREADLE_INLINE F32 silu_slope(F32 x) { return times_sigmoid_slope(x, bounded(x)); }
TREADLE_INLINE F32 gelu_quick_slope(F32 x) { return silu_slope(x * kQuickFactor); }

TREADLE_INLINE F32 gelu_tanh_slope(F32 input) {
  const F32 x = bounded(input);
  return times_sigmoid_slope(x * multiply_add(x * x, splat(0.0713548163F), splat(1.59576912F)),
                             x * multiply_add(x * x, splat(3 * 0.0713548163F), splat(1.59576912F)));
}

TREADLE_INLINE F32 gelu_slope(F32 input) {
  // gelu(x) / x is the normal distribution function, which is 1/2 for any x this small.
  const F32 x = magnitude(input) < 1e-10F ? splat(1e-10F) : bounded(input);
  return multiply_add(x * 0.398942280F, exp_of_negative(x * x * -0.5F), gelu(x) / x);
}

TREADLE_INLINE F32 elu_slope(F32 x) { return exp_of_negative(at_most(x, 0)); }
TREADLE_INLINE F32 sigmoid_slope(F32 x) { return logistic(x).slope; }
TREADLE_INLINE F32 tanh_slope(F32 x) { return 4.0F * sigmoid_slope(x + x); }
TREADLE_INLINE F32 softplus_slope(F32 x) { return logistic(x).value; }

template <F32 (*kSlope)(F32)>
TREADLE_INLINE F32 times(F32 x, F32 g) {
  return g * kSlope(x);
}

// Where an activation is cut off, nothing passes, not even an infinite gradient.
TREADLE_INLINE F32 through_relu(F32 x, F32 g) { return x <= 0.0F ? F32{} : g; }
TREADLE_INLINE F32 through_relu_squared(F32 x, F32 g) { return through_relu(x, g * x * 2.0F); }
TREADLE_INLINE F32 through_hardsigmoid(F32 x, F32 g) { return magnitude(x) < 3.0F ? g * (1.0F / 6) : F32{}; }

TREADLE_INLINE F32 through_hardswish(F32 x, F32 g) {
  return x <= -3.0F ? F32{} : (x >= 3.0F ? g : g * ((x + 1.5F) * (1.0F / 3)));
}

template <F32 (*kPull)(F32, F32)>
void pull_back(const float* x, const float* gradient, float* out, std::int64_t count) {
  map(out, count, [](F32 at, F32 g) TREADLE_INLINE_LAMBDA { return kPull(at, g); }, x, gradient);
}

void activate_backward(Activation activation, const float* x, const float* g, float* out, std::int64_t count) {
  // clang-format off
  switch (activation) {
    case Activation::relu: return pull_back<through_relu>(x, g, out, count);
    case Activation::silu: return pull_back<times<silu_slope>>(x, g, out, count);
    case Activation::gelu: return pull_back<times<gelu_slope>>(x, g, out, count);
    case Activation::gelu_tanh: return pull_back<times<gelu_tanh_slope>>(x, g, out, count);
    case Activation::gelu_quick: return pull_back<times<gelu_quick_slope>>(x, g, out, count);
    case Activation::relu_squared: return pull_back<through_relu_squared>(x, g, out, count);
    case Activation::elu: return pull_back<times<elu_slope>>(x, g, out, count);
    case Activation::hardsigmoid: return pull_back<through_hardsigmoid>(x, g, out, count);
    case Activation::hardswish: return pull_back<through_hardswish>(x, g, out, count);
    case Activation::sigmoid: return pull_back<times<sigmoid_slope>>(x, g, out, count);
    case Activation::tanh: return pull_back<times<tanh_slope>>(x, g, out, count);
    case Activation::softplus: return pull_back<times<softplus_slope>>(x, g, out, count);
  }
  // clang-format on
}

void soft_cap(bool divides, float inner, float outer, const float* x, float* out, std::int64_t count) {
  map(out, count, [=](F32 at) TREADLE_INLINE_LAMBDA { return tanh(divides ? at / inner : at * inner) * outer; }, x);
}

}  // namespace

constinit const ElementwiseKernels kElementwiseKernels{
    .combine = combine,
    .activate = activate,
    .activate_backward = activate_backward,
    .soft_cap = soft_cap,
    .unary = elementwise::unary,
    .unary_backward = elementwise::unary_backward,
    .random = elementwise::random,
    .combine_integers = elementwise::combine_integers,
    .compare = elementwise::compare,
    .where = elementwise::where,
    .repeat = elementwise::repeat,
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
