// The CPU's functions against the C library's in float64, over the whole range of f32.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "base/environment.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using Limits = std::numeric_limits<float>;

/// Every Nth bit pattern, and with both signs the values at which a function is likeliest to go wrong.
Floats sweep() {
  Floats values;
  for (const float value : {0.0F, Limits::denorm_min(), Limits::min(), 0.5F, 1.0F, 1.5F, 2.5F, 88.72283F, 103.27893F,
                            103.97208F, 0x1p20F, 0x1p23F - 0.5F, 0x1p24F, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {std::nextafter(value, 0.0F), value, std::nextafter(value, Limits::infinity())});
  }
  for (int quarters = 1; quarters < 1000000; quarters += 1 + quarters / 300) {
    values.push_back(static_cast<float>(quarters * std::numbers::pi / 2));
  }
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  const std::uint64_t step = std::stoull(environment("TREADLE_TEST_FLOAT_STEP").value_or("131101"));
  for (std::uint64_t bits = 0; bits >> 32 == 0; bits += step) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  return values;
}

/// In units in the last place of `wanted`, with infinity just past the largest float. A wrong sign or NaN is infinite.
double error_of(float got, double wanted) {
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(wanted)) return INFINITY;
  const bool is_special = wanted == 0 || std::isinf(wanted);
  if (is_special) return got == wanted ? 0 : INFINITY;
  const double size = std::min(std::abs(wanted), 0x1p128);
  const double unit = std::ldexp(1.0, std::clamp(std::ilogb(size), -126, 127) - 23);
  return std::abs(std::min<double>(std::abs(got), 0x1p128) - size) / unit;
}

class Accuracy : public testing::TestWithParam<std::string> {
 protected:
  static void expect_within(double units, const std::string& name, const std::function<Tensor(const Tensor&)>& function,
                            const std::function<double(double)>& oracle) {
    static const Floats inputs = sweep();
    const Floats results = to_floats(function(vector_of(inputs, open_device("cpu", {1, GetParam()}))));
    double largest = 0;
    std::size_t worst = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const double error = error_of(results[i], oracle(inputs[i]));
      if (error > largest) worst = i;
      largest = std::max(largest, error);
    }
    RecordProperty(name, std::to_string(largest));
    EXPECT_LE(largest, units) << name << "(" << std::hexfloat << inputs[worst] << ") is " << results[worst];
  }
};

using X = const Tensor&;

TEST_P(Accuracy, OfElementaryFunctionsIsFourUnitsInTheLastPlace) {
  expect_within(4, "exp", [](X x) { return exp(x); }, [](double x) { return std::exp(x); });
  expect_within(4, "log", [](X x) { return log(x); }, [](double x) { return std::log(x); });
  expect_within(4, "sin", [](X x) { return sin(x); }, [](double x) { return std::sin(x); });
  expect_within(4, "cos", [](X x) { return cos(x); }, [](double x) { return std::cos(x); });
  expect_within(4, "tanh", [](X x) { return tanh(x); }, [](double x) { return std::tanh(x); });
  expect_within(4, "rsqrt", [](X x) { return rsqrt(x); }, [](double x) { return 1 / std::sqrt(x); });
  expect_within(4, "sigmoid", [](X x) { return sigmoid(x); }, [](double x) { return 1 / (1 + std::exp(-x)); });
  expect_within(
      4, "softplus", [](X x) { return softplus(x); }, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); });
}

TEST_P(Accuracy, OfPowersIsFourUnitsInTheLastPlace) {
  for (const double exponent : {0.0, 1.0, -1.0, 0.5, 3.0, -4.0, -0.3125, 77.5, 0x1p24 - 1}) {
    expect_within(
        4, "pow" + std::to_string(exponent), [=](X x) { return pow(x, exponent); },
        [=](double x) { return std::pow(x, exponent); });
  }
}

TEST_P(Accuracy, OfRootsAndRoundingIsTheBestThereIs) {
  expect_within(0.5, "sqrt", [](X x) { return sqrt(x); }, [](double x) { return std::sqrt(x); });
  expect_within(0, "floor", [](X x) { return floor(x); }, [](double x) { return std::floor(x); });
  expect_within(0, "ceil", [](X x) { return ceil(x); }, [](double x) { return std::ceil(x); });
  expect_within(0, "round", [](X x) { return round(x); }, [](double x) { return std::nearbyint(x); });
}

TEST_P(Accuracy, IsExactAtTheRoundValues) {
  Device& device = open_device("cpu", {1, GetParam()});
  const Tensor zero = zeros({}, DType::f32, device);
  EXPECT_EQ(to_floats(exp(zero)), Floats{1});
  EXPECT_EQ(to_floats(cos(zero)), Floats{1});
  EXPECT_EQ(to_floats(sigmoid(vector_of({-INFINITY, 0, INFINITY}, device))), (Floats{0, 0.5, 1}));
  EXPECT_EQ(to_floats(tanh(vector_of({-INFINITY, 10}, device))), (Floats{-1, 1}));
  EXPECT_EQ(to_floats(pow(vector_of({1, -1}, device), -7)), (Floats{1, -1}));
  EXPECT_EQ(to_floats(activate(vector_of({-3, 0, 3}, device), Activation::hardsigmoid)), (Floats{0, 0.5, 1}));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Accuracy, testing::ValuesIn(cpu_instruction_sets()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace treadle::test
