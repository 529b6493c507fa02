#pragma once

// Tolerances, as running error bounds. Each op below computes its result on the reference device, and how far a correct
// f32 kernel can be from that, given how far its operands can be. So a formula that is written once gives a result when
// applied to Tensors, and a tolerance when applied to these.

#include <cstdint>
#include <vector>

#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle::conformance {

/// The largest relative error of one f32 operation.
inline constexpr double kRoundoff = 0x1p-24;

/// A reference result, and how far each element may be from it, in row-major order.
struct Bounded {
  Tensor value;
  std::vector<double> error;
};

/// No error at all.
Bounded exact(const Tensor& value);

/// `error` before the result is stored, plus what rounding it to its type adds, on the reference's side and the
/// kernel's.
Bounded rounded(const Tensor& value, std::vector<double> error);

Bounded with_live_rows(const Bounded& x, const Bounded& count);

Bounded operator+(const Bounded& a, const Bounded& b);
Bounded operator-(const Bounded& a, const Bounded& b);
Bounded operator*(const Bounded& a, const Bounded& b);
Bounded operator/(const Bounded& a, const Bounded& b);

Bounded activate(const Bounded& x, Activation activation);
Bounded gated(const Bounded& gate, const Bounded& up, Activation activation);

Bounded rms_norm(const Bounded& x, float epsilon);
Bounded layer_norm(const Bounded& x, float epsilon);

/// The weight is taken to be exact.
Bounded linear(const Bounded& x, const Bounded& weight);

}  // namespace treadle::conformance
