// Functions of a float, and their gradients.

#include "backends/gpu/kernels/elementwise.cl"

/// In the order of ops::UnaryFunction::Kind.
enum UnaryKind {
  kAbs,
  kSign,
  kSquare,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kFloor,
  kCeil,
  kRound,
  kPow,
  kLeakyRelu,
  kClamp,
  kScale
};

FUNCTION float sign_of(float x) { return x > 0 ? 1 : (x < 0 ? -1 : x); }

FUNCTION float function_at(int kind, float a, float b, float x) {
  // clang-format off
  switch (kind) {
    case kAbs: return fabs(x);
    case kSign: return sign_of(x);
    case kSquare: return x * x;
    case kSqrt: return sqrt(x);
    case kRsqrt: return 1 / sqrt(x);
    case kExp: return exp(x);
    case kLog: return log(x);
    case kSin: return sin(x);
    case kCos: return cos(x);
    case kFloor: return floor(x);
    case kCeil: return ceil(x);
    case kRound: return rint(x);
    case kPow: return pow(x, a);
    case kLeakyRelu: return x > 0 ? x : x * a;
    case kClamp: return x < a ? a : (x > b ? b : x);
    default: return x * a + b;
  }
  // clang-format on
}

/// x^(a - 1), with what the exponent loses in rounding put back, since log(x) magnifies it.
FUNCTION float power_below(float x, float a) {
  const float exponent = a - 1;
  const float lost = a - (exponent + 1);
  return pow(x, exponent) * (x > 0 && x < INFINITY ? 1 + lost * log(x) : 1);
}

/// For the functions that have a backward op.
FUNCTION float through_function(int kind, float a, float b, float x, float g) {
  // clang-format off
  switch (kind) {
    case kAbs: return g * sign_of(x);
    case kSquare: return g * x * 2;
    case kSqrt: return g / (2 * sqrt(x));
    case kRsqrt: return g / (-2 * sqrt(x)) / x;
    case kSin: return g * cos(x);
    case kCos: return -g * sin(x);
    case kPow: return g * a * power_below(x, a);
    case kLeakyRelu: return x > 0 ? g : g * a;
    default: return x >= a && x <= b ? g : 0;
  }
  // clang-format on
}

KERNEL void map_elements(INPUT(x), OUTPUT(out), CALL(UnaryCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.x)) return;
  store_float(WRITTEN_BYTES(out), GLOBAL_ITEM, call.x.dtype, function_at(call.kind, call.a, call.b, OWN_FLOAT(x)));
}

KERNEL void map_elements_backward(INPUT(x), INPUT(gradient), OUTPUT(out), CALL(UnaryCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.x)) return;
  store_float(WRITTEN_BYTES(out), GLOBAL_ITEM, call.x.dtype,
              through_function(call.kind, call.a, call.b, OWN_FLOAT(x), OWN_FLOAT(gradient)));
}
