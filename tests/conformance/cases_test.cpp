#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include "base/environment.h"
#include "conformance/elements.h"
#include "conformance/harness.h"
#include "conformance/selection.h"
#include "conformance/weights.h"
#include "formats/format.h"

namespace treadle::conformance {
namespace {

class InstructionSet : public testing::TestWithParam<std::string> {
 protected:
  static Summary run(const Cases& cases) {
    const RunOptions options = {.format = OutputFormat::failures,
                                .repeat_command = fmt::format("run_harness {} 2 1", GetParam())};
    return run_tests(cases, open_device("cpu", {2, GetParam()}), options);
  }
};

// Emulators and sanitizers set TREADLE_TEST_SAMPLE, to run every Nth case.
TEST_P(InstructionSet, PassesEveryCaseOfTheOtherOps) {
  Cases cases = select(all_cases(), {.sample = std::stoi(environment("TREADLE_TEST_SAMPLE").value_or("1"))});
  std::erase_if(cases, [](const Case& test_case) { return test_case.op == "copy"; });
  EXPECT_EQ(run(cases).passed, std::ssize(cases));
}

TEST_P(InstructionSet, PassesEachCopyWhoseFormatHasAnEncoder) {
  EXPECT_EQ(to_string(run(select(all_cases(), {.ops = "copy"}))), "330 passed, 0 failed, 42 unsupported");
}

INSTANTIATE_TEST_SUITE_P(Cpu, InstructionSet, testing::ValuesIn(cpu_instruction_sets()),
                         [](const auto& info) { return info.param; });

TEST(Cases, HaveDistinctLabelsThatAShellAndAFilterTakeAsTheyAre) {
  for (const Cases& cases : {all_cases(), timed_cases()}) {
    std::set<std::string> labels;
    for (const Case& test_case : cases) {
      EXPECT_TRUE(labels.insert(test_case.label()).second) << test_case.label();
      EXPECT_EQ(test_case.params.find_first_of(" '()"), std::string::npos) << test_case.label();
    }
  }
}

TEST(Cases, OfCopyAreThoseOfTheTestData) {
  const std::optional<std::string> folder = environment("TREADLE_TEST_DATA");
  if (!folder) GTEST_SKIP() << "TREADLE_TEST_DATA is not set";
  std::ifstream file(*folder + "/copy.csv");
  std::string line;
  ASSERT_TRUE(std::getline(file, line));

  std::vector<std::string> listed;
  while (std::getline(file, line)) {
    std::istringstream row(line);
    std::array<std::string, 5> fields;
    for (std::string& field : fields) {
      std::getline(row, field, ',');
      std::ranges::replace(field, ' ', ',');
    }
    listed.push_back(fmt::format("from={},to={},shape=[{}],from_axes=[{}],to_axes=[{}]", fields[0], fields[1],
                                 fields[2], fields[3], fields[4]));
  }
  std::vector<std::string> generated;
  for (const Case& test_case : select(all_cases(), {.ops = "copy"})) generated.push_back(test_case.params);
  EXPECT_EQ(generated, listed);
}

TEST(Cases, OfRopeIncludeThoseOfTheTestData) {
  const std::optional<std::string> folder = environment("TREADLE_TEST_DATA");
  if (!folder) GTEST_SKIP() << "TREADLE_TEST_DATA is not set";
  std::ifstream file(*folder + "/rope.csv");
  std::string header;
  ASSERT_TRUE(std::getline(file, header));

  std::set<std::string> generated;
  for (const Case& test_case : select(all_cases(), {.ops = "rope"})) generated.insert(test_case.params);
  std::size_t count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    std::istringstream columns(header);
    std::istringstream row(line);
    std::string listed;
    for (std::string column, value; std::getline(columns, column, ',') && std::getline(row, value, ',');) {
      listed += fmt::format("{}{}={}", listed.empty() ? "" : ",", column, value);
    }
    ASSERT_EQ(generated.erase(listed), 1U) << listed;
  }
  EXPECT_EQ(count, 288);
}

TEST(Inputs, RandomBlocksOfEveryFormatAreFiniteAndOfModestSize) {
  Random random(1);
  for (const DType dtype : weight_types()) {
    if (!is_quantized(dtype)) continue;
    for (const Tensor& weight : {weights(random, {40, 512}, dtype), extreme_weights(random, {18, 512}, dtype)}) {
      const std::vector<double> values = values_of(weight);
      EXPECT_TRUE(std::ranges::all_of(values, [](double value) { return std::abs(value) < 4; })) << name(dtype);
      EXPECT_TRUE(std::ranges::any_of(values, [](double value) { return std::abs(value) > 0.4; })) << name(dtype);
    }
  }
}

TEST(Inputs, ExactActivationsSurviveRoundingToEightBits) {
  Random random(1);
  for (const Tensor& x : {exact_activations(random, {9, 256}, DType::bf16), extreme_activations(random, {3, 64})}) {
    EXPECT_EQ(values_of(quantize(x, DType::q8_0)), values_of(x));
  }
}

}  // namespace
}  // namespace treadle::conformance
