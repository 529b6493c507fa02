#include <gtest/gtest.h>

#include <functional>
#include <sstream>

#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using X = const Tensor&;

/// The ops that `function` compiles to, having checked that they give its eager bits.
std::string launches(const std::function<Tensor(X)>& function, X x = noise({3, 37}, 1, cpu(), 20)) {
  Program program = compile(function, x);
  EXPECT_TRUE(same_bits(program(x), function(x)));
  std::istringstream lines(program.describe());
  std::string ops;
  for (std::string line; std::getline(lines, line);) ops += (ops.empty() ? "" : " ") + line.substr(0, line.find('('));
  return ops;
}

TEST(SoftCap, IsOneLaunchHoweverItIsWritten) {
  EXPECT_EQ(launches([](X x) { return tanh(x / 30) * 30; }), "soft_cap");
  EXPECT_EQ(launches([](X x) { return tanh(x * 0.03) * 50; }), "soft_cap");
  EXPECT_EQ(launches([](X x) { return 50 * tanh(0.03 * transpose(x)); }), "soft_cap");
}

TEST(SoftCap, LeavesNearMissesApart) {
  const std::string apart = "binary_with_number activate binary_with_number";
  EXPECT_EQ(launches([](X x) { return tanh(30 / x) * 30; }), apart);
  EXPECT_EQ(launches([](X x) { return tanh(x + 3) * 30; }), apart);
  EXPECT_EQ(launches([](X x) { return tanh(x / 30) + 30; }), "soft_cap binary_with_number");
  EXPECT_EQ(launches([](X x) { return tanh(x / 30) * 30 * 0.7; }), "soft_cap binary_with_number");
  EXPECT_EQ(launches([](X x) { return sigmoid(x / 30) * 30; }), apart);
  EXPECT_EQ(launches([](X x) { return tanh(x / 30) * 30; }, cast(noise({37}, 2), DType::f16)), apart);
  const auto with_second_reader = [](X x) {
    const Tensor scaled = x / 30;
    return tanh(scaled) * 30 - scaled;
  };
  EXPECT_EQ(launches(with_second_reader), apart + " binary");
}

TEST(SoftCap, StaysApartOnADeviceWithoutIt) {
  EXPECT_EQ(launches([](X x) { return tanh(x / 30) * 30; }, noise({5}, 3, reference())),
            "binary_with_number activate binary_with_number");
}

}  // namespace
}  // namespace treadle::test
