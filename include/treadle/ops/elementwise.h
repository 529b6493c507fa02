#pragma once

// Ops on each element alone. Operands have one type, or it is a TypeError, and broadcast against each other by NumPy's
// rule, or it is a ShapeError. f16 and bf16 are computed in f32 and rounded once. None takes a block format.
//
// A number beside a float tensor takes part as an f32. Beside an integer tensor it must be a whole number that the type
// holds, below 2^53 in size, or it is a ValueError. Either way the result has the tensor's type.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

// ---- Arithmetic ----
// Integers are computed exactly, and wrap around when they overflow.

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator+(double a, const Tensor& b);
Tensor operator-(double a, const Tensor& b);
Tensor operator*(double a, const Tensor& b);
Tensor operator-(const Tensor& x);

/// For floats only: integers are a TypeError, since their quotient would have to change type or be rounded.
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, double b);
Tensor operator/(double a, const Tensor& b);

/// NaN if either is. Equal operands get half of the gradient each.
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor maximum(const Tensor& a, double b);
Tensor minimum(const Tensor& a, double b);

/// The nearest value in [low, high]. Either may be infinite, and NaN stays NaN. The gradient passes within the bounds
/// and at them. Throws ValueError unless low <= high.
Tensor clamp(const Tensor& x, double low, double high);

/// Its slope at 0 is 0.
Tensor abs(const Tensor& x);

/// -1, 0 or 1, and NaN for NaN.
Tensor sign(const Tensor& x);

Tensor square(const Tensor& x);

// ---- Functions of a float ----
// Each is within 4 units in the last place of an f32 for every input, and gives infinities and NaN as C does.

/// x * factor + bias, in one pass.
Tensor scale(const Tensor& x, double factor, double bias);

Tensor sqrt(const Tensor& x);

/// 1 / sqrt(x)
Tensor rsqrt(const Tensor& x);

/// Throws ValueError unless the exponent is at most 2^24 in size.
Tensor pow(const Tensor& x, double exponent);

Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);

/// 1 / (1 + exp(-x))
Tensor sigmoid(const Tensor& x);

/// log(1 + exp(x))
Tensor softplus(const Tensor& x);

/// The whole number below, above or nearest, with halves going to the even one. Their slope is 0.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor round(const Tensor& x);

// ---- Activations ----

/// The functions that can gate, and that a compiled linear() applies as it goes.
enum class Activation : std::uint8_t {
  relu,          ///< max(x, 0)
  silu,          ///< x / (1 + exp(-x))
  gelu,          ///< x (1 + erf(x / sqrt(2))) / 2
  gelu_tanh,     ///< x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
  gelu_quick,    ///< x / (1 + exp(-1.702 x))
  relu_squared,  ///< max(x, 0)^2
  elu,           ///< x above 0, and exp(x) - 1 elsewhere
  hardsigmoid,   ///< clamp((x + 3) / 6, 0, 1)
  hardswish,     ///< x hardsigmoid(x)
  sigmoid,       ///< as sigmoid()
  tanh,          ///< as tanh()
  softplus,      ///< as softplus()
};

/// For floats.
Tensor activate(const Tensor& x, Activation activation);
inline Tensor relu(const Tensor& x) { return activate(x, Activation::relu); }
inline Tensor silu(const Tensor& x) { return activate(x, Activation::silu); }
inline Tensor gelu(const Tensor& x) { return activate(x, Activation::gelu); }

/// x above 0, and x * slope elsewhere, for floats.
Tensor leaky_relu(const Tensor& x, double slope = 0.01);

/// activation(gate) * up, for floats of one shape and type: SwiGLU, GeGLU and ReGLU.
Tensor gated(const Tensor& gate, const Tensor& up, Activation activation);

/// The same, where the gate is the first half of the last axis and `up` the second. Throws ShapeError if that is odd.
Tensor gated(const Tensor& halves, Activation activation);

// ---- Comparisons ----
// Each gives a mask: i8, with 1 where it holds and 0 elsewhere. Only not_equal() holds for NaN. Integers are compared
// exactly.

Tensor equal(const Tensor& a, const Tensor& b);
Tensor not_equal(const Tensor& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Tensor& b);

Tensor equal(const Tensor& a, double b);
Tensor not_equal(const Tensor& a, double b);
Tensor operator<(const Tensor& a, double b);
Tensor operator<=(const Tensor& a, double b);
Tensor operator>(const Tensor& a, double b);
Tensor operator>=(const Tensor& a, double b);

Tensor is_nan(const Tensor& x);

// ---- Masks ----
// A mask must be i8, and holds wherever it is not 0.

/// Each gives 1 or 0.
Tensor logical_not(const Tensor& mask);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);

/// `a` where `mask` holds, and `b` elsewhere. What is not chosen has no effect, even if it is NaN.
Tensor where(const Tensor& mask, const Tensor& a, const Tensor& b);
Tensor where(const Tensor& mask, const Tensor& a, double b);
Tensor where(const Tensor& mask, double a, const Tensor& b);

}  // namespace treadle
