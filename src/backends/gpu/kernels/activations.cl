/// In the order of treadle::Activation.
enum Activation {
  kRelu,
  kSilu,
  kGelu,
  kGeluTanh,
  kGeluQuick,
  kReluSquared,
  kElu,
  kHardsigmoid,
  kHardswish,
  kSigmoid,
  kTanh,
  kSoftplus
};

#define QUICK_FACTOR 1.702F
#define CUBIC_FACTOR 0.044715F
#define ROOT_OF_TWO_OVER_PI 0.7978845608F

FUNCTION float logistic(float x) { return 1 / (1 + exp(-x)); }
FUNCTION float normal_below(float x) { return erfc(x * -0.7071067812F) / 2; }
FUNCTION float gelu_argument(float x) { return ROOT_OF_TWO_OVER_PI * (x + CUBIC_FACTOR * x * x * x); }
FUNCTION float ramp(float x) { return x <= -3 ? 0 : (x >= 3 ? 1 : (x + 3) / 6); }

FUNCTION float activated(int activation, float x) {
  // clang-format off
  switch (activation) {
    case kRelu: return x < 0 ? 0 : x;
    case kSilu: return x / (1 + exp(-x));
    case kGelu: return x * normal_below(x);
    case kGeluTanh: return x * logistic(2 * gelu_argument(x));
    case kGeluQuick: return x * logistic(QUICK_FACTOR * x);
    case kReluSquared: return x < 0 ? 0 : x * x;
    case kElu: return x > 0 ? x : expm1(x);
    case kHardsigmoid: return ramp(x);
    case kHardswish: return x * ramp(x);
    case kSigmoid: return logistic(x);
    case kTanh: return tanh(x);
    default: return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
  }
  // clang-format on
}
