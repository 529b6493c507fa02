#pragma once

// Elementary functions, within 4 units in the last place for every float, with infinities and NaN as C gives them.
// Those of functions.h are faster, over a limited range. The coefficients come from scripts/fit-polynomials.

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/lanes.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// As many doubles as an F32 has floats. Only for arithmetic: the compiler takes other operations apart lane by lane.
using F64 = double __attribute__((vector_size(8 * kLanes)));

inline constexpr float kInfinity = __builtin_inff();
inline constexpr float kNaN = __builtin_nanf("");
inline constexpr std::uint32_t kSignBit = 0x80000000;

/// ln 2 in two parts, of which the first is short enough for its multiples to be exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

TREADLE_INLINE F32 magnitude(F32 x) { return as<F32>(as<U32>(x) & ~kSignBit); }

/// `x`, negated where the top bit of `signs` is set.
TREADLE_INLINE F32 flip_sign(F32 x, U32 signs) { return as<F32>(as<U32>(x) ^ (signs & kSignBit)); }

TREADLE_INLINE F32 clamp(F32 x, float low, float high) { return at_most(at_least(x, low), high); }

TREADLE_INLINE F32 sqrt(F32 x) {
  F32 roots;
  TREADLE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) roots[lane] = __builtin_sqrtf(x[lane]);
  return roots;
}

/// Halves go to the even neighbour.
TREADLE_INLINE F32 round(F32 x) {
  const F32 size = magnitude(x);
  return flip_sign(size < 0x1p23F ? (size + 0x1p23F) - 0x1p23F : size, as<U32>(x));
}

TREADLE_INLINE F32 floor(F32 x) {
  const F32 nearest = round(x);
  return nearest > x ? nearest - 1.0F : nearest;
}

/// e^x = 2^power (1 + excess)
struct ExpParts {
  I32 power;
  F32 excess;
};

/// For x, plus a `correction` far below 1, whose size is at most a few hundred.
TREADLE_INLINE ExpParts exp_parts(F32 x, const F32* correction = nullptr) {
  const F32 rounded = multiply_add(x, splat(1.44269504F), splat(kRounder));
  const F32 n = rounded - kRounder;
  F32 rest = multiply_add(n, splat(-kLn2Low), multiply_add(n, splat(-kLn2High), x));
  if (correction != nullptr) rest += *correction;
  const F32 curve = polynomial(rest, 0.00138824072F, 0.00836717803F, 0.0416672193F, 0.16666539F, 0.49999997F);
  return {as<I32>(as<U32>(rounded) - kRounderBits), multiply_add(rest * rest, curve, rest)};
}

/// For powers from -126 to 127.
TREADLE_INLINE F32 two_to(I32 power) { return as<F32>((as<U32>(power) + 127) << 23); }

TREADLE_INLINE F32 exp(F32 x, const F32* correction = nullptr) {
  const ExpParts parts = exp_parts(clamp(x, -105, 89), correction);
  // In two steps, so that each factor is a normal float even where the result is not.
  const I32 half = parts.power >> 1;
  const F32 first = two_to(half);
  return multiply_add(parts.excess, first, first) * two_to(parts.power - half);
}

/// e^x - 1, for x from -80 to 80.
TREADLE_INLINE F32 expm1_in_range(F32 x) {
  const ExpParts parts = exp_parts(x);
  const F32 power = two_to(parts.power);
  return multiply_add(parts.excess, power, power - 1.0F);
}

TREADLE_INLINE F32 tanh(F32 x) {
  const F32 excess = expm1_in_range(at_most(magnitude(x + x), 20));
  return flip_sign(excess / (excess + 2.0F), as<U32>(x));
}

TREADLE_INLINE F32 sigmoid(F32 x) {
  const F32 small = exp(-magnitude(x));
  return (x < 0.0F ? small : splat(1.0F)) / (1.0F + small);
}

/// log(1 + x), for x from -0.5 to 1, as 2 atanh(t / 2).
TREADLE_INLINE F32 log1p_in_range(F32 x) {
  const F32 t = x / multiply_add(x, splat(0.5F), splat(1.0F));
  const F32 square = t * t;
  return multiply_add(t * square, polynomial(square, 0.0005471154F, 0.00218763645F, 0.0125067281F, 0.0833330229F), t);
}

TREADLE_INLINE F32 softplus(F32 x) { return at_least(x, 0) + log1p_in_range(exp(-magnitude(x))); }

/// x = 2^power (1 + excess), with the last factor between sqrt(1/2) and sqrt(2).
struct LogParts {
  F32 power;
  F32 excess;
};

/// For a finite x above 0.
TREADLE_INLINE LogParts log_parts(F32 x) {
  constexpr std::uint32_t kRootOfHalf = 0x3F3504F3;
  const I32 subnormal = x < 0x1p-126F;
  const U32 bits = as<U32>(subnormal ? x * 0x1p23F : x) - kRootOfHalf;
  const I32 power = (as<I32>(bits) >> 23) - (subnormal & 23);
  return {to_floats(as<U32>(power)), as<F32>((bits & 0x7FFFFF) + kRootOfHalf) - 1.0F};
}

TREADLE_INLINE F32 log(F32 x) {
  const LogParts parts = log_parts(x);
  const F32 low = multiply_add(parts.power, splat(kLn2Low), log1p_in_range(parts.excess));
  const F32 value = x < kInfinity ? multiply_add(parts.power, splat(kLn2High), low) : x;
  return x > 0.0F ? value : (x == 0.0F ? splat(-kInfinity) : splat(kNaN));
}

/// x^exponent, for an exponent that is at most about 2^24 in size.
TREADLE_INLINE F32 pow(F32 x, double exponent) {
  if (exponent == 0) return splat(1.0F);
  // The logarithm's error is multiplied by up to 100, so it is taken in doubles, by the series of atanh.
  const F32 size = magnitude(x);
  const LogParts parts = log_parts(size);
  const F64 excess = __builtin_convertvector(parts.excess, F64);
  const F64 t = excess / (excess + 2.0);
  const F64 z = t * t;
  const F64 series = 2.0 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11)))));
  const F64 product = (__builtin_convertvector(parts.power, F64) * 0.6931471805599453 + t * series) * exponent;
  const F32 high = __builtin_convertvector(product, F32);
  const F32 low = clamp(__builtin_convertvector(product - __builtin_convertvector(high, F64), F32), -1e-5F, 1e-5F);

  const float at_zero = exponent > 0 ? -kInfinity : kInfinity;
  const F32 unbounded = exponent > 0 ? size : -size;
  const F32 value = exp(size == 0.0F ? splat(at_zero) : (size < kInfinity ? high : unbounded), &low);
  const auto whole = static_cast<std::int64_t>(exponent);
  if (static_cast<double>(whole) == exponent) return whole % 2 != 0 ? flip_sign(value, as<U32>(x)) : value;
  return (x > -kInfinity ? x : size) < 0.0F ? splat(kNaN) : value;
}

/// The sine of |x| plus so many quarter turns, which is 0 or 1.
TREADLE_INLINE F32 sine_of_size(F32 x, std::uint32_t quarters) {
  constexpr float kLargestReduced = 0x1p20F;
  const F32 size = magnitude(x);
  const F32 rounded = multiply_add(size, splat(0.636619772F), splat(kRounder));
  // pi / 2 in two parts, of which the first is short enough for its multiples to be exact.
  const F64 n = __builtin_convertvector(rounded - kRounder, F64);
  const F64 wide = (__builtin_convertvector(size, F64) - n * 0x1.921fb544p0) - n * 0x1.0b4611a626331p-34;
  const F32 rest = __builtin_convertvector(wide, F32);

  const F32 square = rest * rest;
  const F32 sine =
      multiply_add(rest * square, polynomial(square, -0.000194133841F, 0.00833130814F, -0.166666389F), rest);
  const F32 cosine = polynomial(square, 2.42506521e-05F, -0.00138850429F, 0.0416665599F, -0.5F, 1.0F);
  const U32 quadrant = as<U32>(rounded) + quarters;
  F32 value = flip_sign(as<I32>(quadrant << 31) < 0 ? cosine : sine, quadrant << 30);

  if (reduce(size > kLargestReduced ? size : F32{}, kLarger) == 0) return value;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (size[lane] > kLargestReduced)
      value[lane] = quarters == 0 ? __builtin_sinf(size[lane]) : __builtin_cosf(size[lane]);
  }
  return value;
}

TREADLE_INLINE F32 sin(F32 x) { return flip_sign(sine_of_size(x, 0), as<U32>(x)); }
TREADLE_INLINE F32 cos(F32 x) { return sine_of_size(x, 1); }

}  // namespace treadle::cpu_backend::TREADLE_ISA
