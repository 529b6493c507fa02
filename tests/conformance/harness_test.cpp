#include "conformance/harness.h"

#include <gtest/gtest.h>

#include "conformance/checker.h"
#include "conformance/selection.h"
#include "core/graph.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::conformance {
namespace {

using test::Tensors;
using test::throws;

Operands one_vector(Random& random) { return {floats(random, {4})}; }

/// A case that expects x + x, and computes `function`.
Case doubling(std::string params, TensorFunction function) {
  Cases cases;
  add(cases, "double", std::move(params), one_vector, [](auto in) { return in[0] + in[0]; });
  cases[0].function = std::move(function);
  return cases[0];
}

Case right() {
  return doubling("kind=right,n=1", [](Tensors in) { return as_list(in[0] + in[0]); });
}
Case wrong() {
  return doubling("kind=wrong", [](Tensors in) { return as_list(in[0] * in[0]); });
}

class RefusingDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;
  std::optional<std::string> refusal(const NodeSpec& /*spec*/) const override { return "it's \"idle\""; }
  std::unique_ptr<Kernel> prepare(const NodeSpec& /*spec*/) override { throw std::logic_error("nothing is taken"); }
};

struct Transcript {
  Transcript(const Cases& cases, Device& device, OutputFormat format = OutputFormat::console, Mode mode = Mode::test)
      : summary(run_tests(
            cases, device,
            {77, format, "again", [this](std::string_view lines) { text += lines; }, mode, {.seconds = 0}})) {}

  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }

  std::string text;
  Summary summary;
};

TEST(Harness, AFailureGivesItsSeedAndTheCommandThatRepeatsIt) {
  const Transcript report({right(), wrong()}, reference());
  EXPECT_FALSE(report.summary.succeeded());
  EXPECT_TRUE(report.has("ok          double(kind=right,n=1)\n")) << report.text;
  EXPECT_TRUE(report.has("seed 77; repeat with: again 'double(kind=wrong)'\n")) << report.text;
  EXPECT_TRUE(report.has("1 passed, 1 failed, 0 unsupported\n")) << report.text;
}

TEST(Harness, TheInputsOfACaseFollowFromTheSeedAndNotFromOtherCases) {
  Checker checker(reference());
  const std::string first = checker.check(wrong(), 5).reason;
  EXPECT_NE(checker.check(wrong(), 6).reason, first);
  EXPECT_EQ(checker.check(wrong(), 5).reason, first);
}

TEST(Harness, ARunInWhichEveryCaseIsUnsupportedFails) {
  RefusingDevice device(reference());
  const Transcript report({right()}, device);
  EXPECT_EQ(to_string(report.summary), "0 passed, 0 failed, 1 unsupported");
  EXPECT_FALSE(report.summary.succeeded());
  EXPECT_TRUE(report.has("it's \"idle\"")) << report.text;
}

TEST(Harness, ACaseThatIsRefusedOnlyWhenReplayedFails) {
  const Case flaky = doubling("kind=eager_only", [](Tensors in) {
    if (is_traced(in[0])) throw UnsupportedError("not traced");
    return as_list(in[0] + in[0]);
  });
  EXPECT_EQ(Checker(reference()).check(flaky, 1).status, Status::fail);
}

TEST(Harness, AResultOfAnotherShapeOrTypeOrNumberFails) {
  const std::vector<TensorFunction> functions = {[](Tensors in) { return as_list(reshape(in[0] + in[0], {2, 2})); },
                                                 [](Tensors in) { return as_list(cast(in[0] + in[0], DType::i32)); },
                                                 [](Tensors /*in*/) { return std::vector<Tensor>{}; }};
  for (const TensorFunction& function : functions) {
    EXPECT_EQ(Checker(reference()).check(doubling("", function), 1).status, Status::fail);
  }
}

TEST(Harness, AnEncodedCopyIsHeldAgainstItsSourceToo) {
  Case copy_case =
      select(all_cases(), {"copy(from=f32,to=q4_0,shape=[4,4,4,256],from_axes=[0,1,2,3],to_axes=[0,1,2,3])"})[0];
  // As if the encoder that all devices share were wrong: the reference then agrees with each of them.
  copy_case.oracles[0] = [&](std::span<const Bounded> in) {
    return as_list(exact(copy_case.function(tensors_of(in))[0]));
  };
  EXPECT_EQ(Checker(reference()).check(copy_case, 1).status, Status::ok);
  copy_case.function = [](Tensors in) { return as_list(copy(in[0] + in[0], in[1])); };
  EXPECT_EQ(Checker(reference()).check(copy_case, 1).status, Status::fail);
}

TEST(Harness, CsvAndSqlEscapeTheirFields) {
  RefusingDevice device(reference());
  const Transcript csv({right()}, device, OutputFormat::csv);
  EXPECT_TRUE(csv.text.starts_with("device,op,params,status,")) << csv.text;
  EXPECT_TRUE(csv.has("\nreference,double,\"kind=right,n=1\",unsupported,")) << csv.text;
  EXPECT_TRUE(csv.has("it's \"\"idle\"\"\"")) << csv.text;
  EXPECT_TRUE(Transcript({right()}, device, OutputFormat::sql).has("it''s \"idle\"'"));
}

TEST(Harness, EveryModeCountsARefusalApartAndRepeatsAFailure) {
  const Case broken = doubling("kind=broken", [](Tensors in) { return as_list(reshape(in[0], {3})); });
  RefusingDevice device(reference());
  for (const Mode mode : {Mode::test, Mode::grad, Mode::perf, Mode::support}) {
    const Transcript refused({right()}, device, OutputFormat::console, mode);
    EXPECT_EQ(to_string(refused.summary), "0 passed, 0 failed, 1 unsupported");
    EXPECT_TRUE(refused.has("it's \"idle\"")) << refused.text;
    const Transcript mixed({right(), broken}, reference(), OutputFormat::console, mode);
    EXPECT_EQ(to_string(mixed.summary), "1 passed, 1 failed, 0 unsupported");
    EXPECT_TRUE(mixed.has("seed 77; repeat with: again 'double(kind=broken)'\n")) << mixed.text;
  }
}

TEST(Selection, MixesOpNamesAndWholeCases) {
  const Cases norms = select(all_cases(), {"rms_norm"});
  const std::string label = select(all_cases(), {"rope"})[3].label();
  const Cases mixed = select(all_cases(), {label + ", rms_norm"});
  ASSERT_EQ(mixed.size(), norms.size() + 1);
  EXPECT_EQ(mixed.back().label(), label);
}

TEST(Selection, ASampleKeepsEveryOp) {
  const Cases all = select(all_cases(), {"rope,rms_norm"});
  const Cases sample = select(all_cases(), {.ops = "rope,rms_norm", .sample = 1000});
  ASSERT_EQ(sample.size(), 2);
  EXPECT_EQ(sample[0].label(), all[0].label());
  EXPECT_EQ(sample[1].op, "rope");
}

TEST(Selection, AFilterThatMatchesNothingFails) {
  EXPECT_TRUE(throws<ValueError>([] { select(all_cases(), {"rope,lineer"}); }, {"\"lineer\"", "nearest is linear"}));
  EXPECT_TRUE(throws<ValueError>([] { select(all_cases(), {"rope(x=1)"}); }, {"no case \"rope(x=1)\""}));
  EXPECT_TRUE(
      throws<ValueError>([] { select(all_cases(), {"", [](std::string_view) { return false; }}); }, {"no case"}));
  EXPECT_TRUE(throws<ValueError>([] { select(all_cases(), {.sample = 0}); }, {"sample"}));
}

}  // namespace
}  // namespace treadle::conformance
