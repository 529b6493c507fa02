// C's functions of floats. GLSL lacks some, and lets others be far off: its sine by 2^-11, and its conversion to f16 by
// a rounding of its own. None of these relies on fma() being fused. The coefficients come from scripts/fit-polynomials.

#define as_float(bits) uintBitsToFloat(u32(bits))
#define as_uint floatBitsToUint
#define INFINITY as_float(0x7F800000)
#define NAN as_float(0x7FC00000)

#define rint roundEven
#define fma(a, b, c) fma(float(a), float(b), float(c))

// A driver must keep infinities and NaN in comparisons, but not in GLSL's own forms of these.
float fabs(float x) { return as_float(as_uint(x) & 0x7FFFFFFFU); }
float fmin(float a, float b) { return b < a || a != a ? b : a; }
float fmax(float a, float b) { return b > a || a != a ? b : a; }

float flip_sign(float x, u32 signs) { return as_float(as_uint(x) ^ (signs & 0x80000000U)); }
float copysign(float size, float of) { return flip_sign(fabs(size), as_uint(of)); }

/// NaN stays.
float limited(float x, float low, float high) { return x < low ? low : (x > high ? high : x); }

#define round(x) rounded_away(x)
float rounded_away(float x) { return trunc(x + copysign(0.49999997, x)); }

/// unpackHalf2x16() may flush subnormals, and most scales of Q6_K are such.
float f16_to_float(u16 half_bits) {
  const u32 bits = u32(half_bits);
  const float subnormal = flip_sign(float(bits & 0x3FFU) * as_float(0x33800000), bits << 16);
  return (bits & 0x7C00U) == 0 ? subnormal : unpackHalf2x16(bits).x;
}

u16 float_to_f16(float value) {
  const u32 size = as_uint(fabs(value));
  u32 bits = (size - 0x38000000U + 0xFFFU + (size >> 13 & 1U)) >> 13;
  if (size < 0x38800000U) bits = u32(roundEven(fabs(value) * 16777216.0));
  if (size >= 0x47800000U) bits = size > 0x7F800000U ? 0x7E00U | (size >> 13 & 0x1FFU) : 0x7C00U;
  return u16(bits | (as_uint(value) >> 16 & 0x8000U));
}

/// ln 2 in two parts, of which the first is short enough for its multiples to be exact.
const float kLn2High = 0.693359375;
const float kLn2Low = -2.12194440e-4;

/// A number is 2^power (1 + excess).
struct Scaled {
  int power;
  float excess;
};

/// Of x + correction, where the correction is below 1.
Scaled exp_parts(float x, float correction) {
  const float n = roundEven((x + correction) * 1.44269504);
  const float r = (x - n * kLn2High) + (correction - n * kLn2Low);
  const float curve = (((0.00138824072 * r + 0.00836717803) * r + 0.0416672193) * r + 0.16666539) * r + 0.49999997;
  return Scaled(int(n), r * r * curve + r);
}

float power_of_two(int power) { return as_float(u32(power + 127) << 23); }

float exp_of_sum(float x, float correction) {
  const Scaled parts = exp_parts(limited(x, -106, 90), correction);
  // In two steps, so that each factor is a normal float even where the result is not.
  return (1 + parts.excess) * power_of_two(parts.power >> 1) * power_of_two(parts.power - (parts.power >> 1));
}

#define exp(x) exp_of_sum(x, 0)

float expm1(float x) {
  if (x > 80) return exp(x);
  const Scaled parts = exp_parts(limited(x, -80, 80), 0);
  const float power = power_of_two(parts.power);
  return parts.excess * power + (power - 1);
}

#define tanh(x) hyperbolic_tangent(x)
float hyperbolic_tangent(float x) {
  const float excess = expm1(limited(fabs(x + x), 0, 20));
  return copysign(excess / (excess + 2), x);
}

/// 2 atanh(t / 2) - t
float log_beyond_linear(float t) {
  const float square = t * t;
  return t * square * (((0.0005471154 * square + 0.00218763645) * square + 0.0125067281) * square + 0.0833330229);
}

/// Only for x from -0.5 to 1.
float log1p(float x) {
  const float t = x / (1 + x / 2);
  return t + log_beyond_linear(t);
}

/// For a finite x above 0. 1 + excess lies between sqrt(1/2) and sqrt(2).
Scaled log_parts(float x) {
  const u32 root_of_half = 0x3F3504F3U;
  const bool is_subnormal = as_uint(x) < 0x800000U;
  const u32 bits = as_uint(is_subnormal ? float(as_uint(x)) : x) - root_of_half;
  return Scaled((int(bits) >> 23) - (is_subnormal ? 149 : 0), as_float((bits & 0x7FFFFFU) + root_of_half) - 1);
}

#define log(x) logarithm_of(x)
float logarithm_of(float x) {
  if (as_uint(x) << 1 == 0) return -INFINITY;
  if (as_uint(x) >= 0x7F800000U) return x > 0 ? x : NAN;
  const Scaled parts = log_parts(x);
  return parts.power * kLn2High + (parts.power * kLn2Low + log1p(parts.excess));
}

/// The product of two of these is exact.
float upper_half(float x) { return as_float(as_uint(x) & 0xFFFFF000U); }

/// For a finite x above 0. The exponent magnifies the logarithm's error, so that is kept as the sum of two floats.
float power_of_positive(float x, float exponent) {
  const Scaled parts = log_parts(x);
  const float excess = parts.excess;
  const float t = upper_half(excess / (1 + excess / 2));
  const float rest_of_t =
      ((excess - t) - t * upper_half(excess) / 2 - t * (excess - upper_half(excess)) / 2) / (1 + excess / 2);
  const float small = parts.power * kLn2Low + (rest_of_t + log_beyond_linear(t + rest_of_t));
  const float high = upper_half(parts.power * kLn2High + t + small);
  const float low = ((parts.power * kLn2High - high) + t) + small;
  const float correction = (exponent - upper_half(exponent)) * high + exponent * low;
  return exp_of_sum(upper_half(exponent) * high, fmin(fmax(correction, -0.5), 0.5));
}

#define pow(x, exponent) raised(x, exponent)
float raised(float x, float exponent) {
  if (exponent == 0) return 1;
  const float size = fabs(x);
  float value = power_of_positive(size, exponent);
  if (as_uint(size) == 0 || !(size < INFINITY)) value = exponent > 0 ? size : 1 / size;
  if (trunc(exponent) == exponent) return trunc(exponent / 2) * 2 != exponent ? flip_sign(value, as_uint(x)) : value;
  return x < 0 && x > -INFINITY ? NAN : value;
}

/// 2^224 * 2 / pi, from its lowest word.
const u32 kTwoOverPi[8] = {0xFE5163ABU, 0x3C439041U, 0xDB629599U, 0xF534DDC0U,
                           0xFC2757D1U, 0x4E441529U, 0xA2F9836EU, 0U};

u64 word_of_two_over_pi(u32 first_bit) {
  return u32((u64(kTwoOverPi[first_bit / 32 + 1]) << 32 | kTwoOverPi[first_bit / 32]) >> first_bit % 32);
}

/// The sine of |x| plus so many quarter turns. Whole turns are dropped in integers, before anything is rounded.
float sine_of_size(float x, u32 quarters) {
  float rest = fabs(x);
  if (!(rest < INFINITY)) return NAN;
  if (rest > 0.785398163) {
    const u64 digits = (as_uint(rest) & 0x7FFFFFU) | 0x800000U;
    const u32 first_bit = 280 - (as_uint(rest) >> 23);
    // In units of 2^-64.
    const u64 turn = (digits * word_of_two_over_pi(first_bit) >> 32) + digits * word_of_two_over_pi(first_bit + 32) +
                     (digits * word_of_two_over_pi(first_bit + 64) << 32);
    const u64 nearest = (turn + (u64(1) << 61)) >> 62;
    rest = float(i64(turn - (nearest << 62))) * (6.283185307 * power_of_two(-64));
    quarters += u32(nearest);
  }
  const float square = rest * rest;
  const float sine = rest * square * ((-0.000194133841 * square + 0.00833130814) * square - 0.166666389) + rest;
  const float cosine =
      (((2.42506521e-05 * square - 0.00138850429) * square + 0.0416665599) * square - 0.5) * square + 1;
  return flip_sign(quarters % 2 == 0 ? sine : cosine, quarters << 30);
}

#define sin(x) sine_of(x)
#define cos(x) sine_of_size(x, 1)
float sine_of(float x) { return flip_sign(sine_of_size(x, 0), as_uint(x)); }

/// The normal distribution's tail beyond z is e^(-z^2 / 2) times a function that is smooth in t.
float erfc(float x) {
  const float t = 1 / (1 + 0.3 * 1.41421356 * fabs(x));
  const float high = (((0.00448237897 * t + 0.0154236852) * t - 0.11858102) * t + 0.165866178) * t - 0.028244861;
  const float factor = t * ((((high * t + 0.118779149) * t + 0.102156772) * t + 0.120473893) * t + 0.119643868);
  const float tails = 2 * exp(-x * x) * factor;
  return x < 0 ? 2 - tails : tails;
}
