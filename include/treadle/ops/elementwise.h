#pragma once

// Ops on each element alone. Operands have one type, and broadcast against each other by NumPy's rule.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

// ---- Arithmetic ----

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);

/// A number takes part as an f32, and the result has the tensor's type.
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator/(const Tensor& a, double b);
Tensor operator+(double a, const Tensor& b);
Tensor operator-(double a, const Tensor& b);
Tensor operator*(double a, const Tensor& b);
Tensor operator/(double a, const Tensor& b);
Tensor operator-(const Tensor& x);

/// NaN if either is.
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);

/// The nearest value in [low, high]. Either may be infinite.
Tensor clamp(const Tensor& x, double low, double high);

// ---- Functions of a float ----

Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

/// log(1 + exp(x))
Tensor softplus(const Tensor& x);

// ---- Activations ----

enum class Activation : std::uint8_t {
  relu,       ///< max(x, 0)
  silu,       ///< x / (1 + exp(-x))
  gelu,       ///< x (1 + erf(x / sqrt(2))) / 2
  gelu_tanh,  ///< x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
};

Tensor activate(const Tensor& x, Activation activation);
inline Tensor relu(const Tensor& x) { return activate(x, Activation::relu); }
inline Tensor silu(const Tensor& x) { return activate(x, Activation::silu); }
inline Tensor gelu(const Tensor& x) { return activate(x, Activation::gelu); }

/// activation(gate) * up, for floats of one shape and type: SwiGLU, GeGLU and ReGLU.
Tensor gated(const Tensor& gate, const Tensor& up, Activation activation);

// ---- Comparisons ----
// Each gives a mask: i8, with 1 where it holds and 0 elsewhere. Only not_equal() holds for NaN.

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

/// `a` where the i8 `mask` is not 0, and `b` elsewhere.
Tensor where(const Tensor& mask, const Tensor& a, const Tensor& b);
Tensor where(const Tensor& mask, const Tensor& a, double b);

}  // namespace treadle
