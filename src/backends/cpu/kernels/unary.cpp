// Functions of a float, and their gradients.

#include "backends/cpu/kernels/elementary.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/loops.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

using Kind = ops::UnaryFunction::Kind;

TREADLE_INLINE F32 sign(F32 x) { return magnitude(x) > 0.0F ? flip_sign(splat(1.0F), as<U32>(x)) : x; }

}  // namespace

void elementwise::unary(ops::UnaryFunction function, const float* input, float* out, std::int64_t count) {
  const auto each = [&](auto value_at) TREADLE_INLINE_LAMBDA { map(out, count, value_at, input); };
  const float a = function.a;
  const float b = function.b;
  // clang-format off
  switch (function.kind) {
    case Kind::abs: return each([](F32 x) { return magnitude(x); });
    case Kind::sign: return each([](F32 x) { return sign(x); });
    case Kind::square: return each([](F32 x) { return x * x; });
    case Kind::sqrt: return each([](F32 x) TREADLE_INLINE_LAMBDA { return sqrt(x); });
    case Kind::rsqrt: return each([](F32 x) TREADLE_INLINE_LAMBDA { return 1.0F / sqrt(x); });
    case Kind::exp: return each([](F32 x) TREADLE_INLINE_LAMBDA { return exp(x); });
    case Kind::log: return each([](F32 x) TREADLE_INLINE_LAMBDA { return log(x); });
    case Kind::sin: return each([](F32 x) TREADLE_INLINE_LAMBDA { return sin(x); });
    case Kind::cos: return each([](F32 x) TREADLE_INLINE_LAMBDA { return cos(x); });
    case Kind::floor: return each([](F32 x) TREADLE_INLINE_LAMBDA { return floor(x); });
    case Kind::ceil: return each([](F32 x) TREADLE_INLINE_LAMBDA { return -floor(-x); });
    case Kind::round: return each([](F32 x) TREADLE_INLINE_LAMBDA { return round(x); });
    case Kind::pow: return each([=](F32 x) { return pow(x, a); });
    case Kind::leaky_relu: return each([=](F32 x) { return x > 0.0F ? x : x * a; });
    case Kind::clamp: return each([=](F32 x) { return clamp(x, a, b); });
    case Kind::scale: return each([=](F32 x) { return x * a + b; });
  }
  // clang-format on
}

void elementwise::unary_backward(ops::UnaryFunction function, const float* input, const float* gradient, float* out,
                                 std::int64_t count) {
  const auto each = [&](auto pull_back) TREADLE_INLINE_LAMBDA { map(out, count, pull_back, input, gradient); };
  const float a = function.a;
  const float b = function.b;
  // clang-format off
  switch (function.kind) {
    case Kind::abs: return each([](F32 x, F32 g) { return g * sign(x); });
    case Kind::square: return each([](F32 x, F32 g) { return g * x * 2.0F; });
    case Kind::sqrt: return each([](F32 x, F32 g) TREADLE_INLINE_LAMBDA { return g / (2.0F * sqrt(x)); });
    case Kind::rsqrt: return each([](F32 x, F32 g) TREADLE_INLINE_LAMBDA { return g / (-2.0F * sqrt(x)) / x; });
    case Kind::sin: return each([](F32 x, F32 g) { return g * cos(x); });
    case Kind::cos: return each([](F32 x, F32 g) { return -g * sin(x); });
    case Kind::pow: return each([=](F32 x, F32 g) { return g * a * pow(x, a - 1.0); });
    case Kind::leaky_relu: return each([=](F32 x, F32 g) { return x > 0.0F ? g : g * a; });
    case Kind::clamp: return each([=](F32 x, F32 g) { return clamp(x, a, b) == x ? g : F32{}; });
    default: return;  // No other function has this op in its gradient.
  }
  // clang-format on
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
