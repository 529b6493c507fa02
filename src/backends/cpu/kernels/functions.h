#pragma once

// The polynomials are minimax fits of the relative error, which is below 1e-7 before rounding.

#include "backends/cpu/kernels/simd.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// With the highest power's coefficient first.
template <class... Lower>
TREADLE_INLINE F32 polynomial(F32 x, float highest, Lower... lower) {
  F32 value = splat(highest);
  ((value = multiply_add(value, x, splat(lower))), ...);
  return value;
}

/// e^x for x in [-88, 89], whose ends give 0 and infinity. NaN stays NaN.
TREADLE_INLINE F32 exp_in_range(F32 x) {
  // x = n ln 2 + rest. The first part of ln 2 is short enough for its multiples to be exact.
  const F32 rounded = multiply_add(x, splat(1.44269504F), splat(kRounder + 127));
  const F32 n = rounded - (kRounder + 127);
  const F32 rest = multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x));
  const F32 power = as<F32>(as<U32>(rounded) << 23);
  return power * polynomial(rest, 0.00829029316F, 0.0418981389F, 0.166676378F, 0.49999148F, 0.999999706F, 1.0F);
}

TREADLE_INLINE F32 at_least(F32 x, float floor) { return splat(floor) > x ? splat(floor) : x; }
TREADLE_INLINE F32 at_most(F32 x, float ceiling) { return splat(ceiling) < x ? splat(ceiling) : x; }

TREADLE_INLINE F32 exp_of_negative(F32 x) { return exp_in_range(at_least(x, -88)); }

/// x * sigmoid(argument)
TREADLE_INLINE F32 times_sigmoid(F32 x, F32 argument) {
  return x / (1.0F + exp_in_range(at_most(at_least(-argument, -87), 89)));
}

TREADLE_INLINE F32 relu(F32 x) { return at_least(x, 0); }
TREADLE_INLINE F32 silu(F32 x) { return times_sigmoid(x, x); }

TREADLE_INLINE F32 gelu_tanh(F32 x) {
  // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel for negative u.
  return times_sigmoid(x, x * multiply_add(x * x, splat(0.0713548163F), splat(1.59576912F)));
}

TREADLE_INLINE F32 gelu(F32 x) {
  // The normal distribution's tail beyond z is e^(-z^2 / 2) times a function that is smooth in t.
  const F32 z = as<F32>(as<U32>(x) & 0x7FFFFFFF);
  const F32 t = 1.0F / multiply_add(z, splat(0.3F), splat(1.0F));
  const F32 smooth = t * polynomial(t, 0.00448237897F, 0.0154236852F, -0.11858102F, 0.165866178F, -0.028244861F,
                                    0.118779149F, 0.102156772F, 0.120473893F, 0.119643868F);
  const F32 tail = exp_of_negative(z * z * -0.5F) * smooth;
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
