// Every model on a device that lacks nearly all ops, or a few.

#include <gtest/gtest.h>

#include <sstream>

#include "engine/fixture_models.h"
#include "support/partial_device.h"

namespace treadle::test {
namespace {

/// Can only pack and unpack.
class BareDevice final : public conformance::ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  std::optional<std::string> refusal(const NodeSpec& spec) const override {
    if (spec.op.name() == "copy" && std::ranges::any_of(spec.inputs, &Layout::packed)) return std::nullopt;
    return "it is bare";
  }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return inner().prepare(spec); }
  void run(std::span<const Launch> launches) override { inner().run(launches); }
};

class Fallback : public testing::TestWithParam<std::string> {
 protected:
  /// Runs a chunk and one more token, and keeps the steps of their plans.
  void expect_bits_of_the_cpu(Device& device) {
    const Checkpoint checkpoint(small_model(GetParam()));
    EngineOptions options{.memory = {.context = 48}, .chunk = 16};
    Engine whole(checkpoint, cpu(), options);
    options.on_plan = [&](const std::string&, const Program& plan) { steps_ << plan.describe(); };
    Engine engine(checkpoint, device, options);
    const std::vector<TokenId> prompt = random_tokens(17, 1);
    EXPECT_TRUE(sequence_logits(engine, prompt, 14) == sequence_logits(whole, prompt, 14));
    for (const Tensor& state : cache_tensors(engine)) EXPECT_EQ(&state.device(), &cpu());
  }

  std::stringstream steps_;
};

TEST_P(Fallback, MovesNoWeightAndNoStateInAStep) {
  PartialDevice memory;
  BareDevice device(memory);
  expect_bits_of_the_cpu(device);
  int downloads = 0;
  for (std::string step; std::getline(steps_, step);) {
    if (!step.ends_with("from partial to cpu")) continue;
    ++downloads;
    // A page table, the step's 11 lists of 16 numbers, or a source's 6 of 64.
    EXPECT_TRUE(step.starts_with("to(i32[") || step.starts_with("to(i8[704])") || step.starts_with("to(i8[1536])"))
        << step;
  }
  EXPECT_GT(downloads, 0);
}

TEST_P(Fallback, KeepsAllOpsOfAStateWithTheOneThatIsRefused) {
  PartialDevice device({"paged_attention", "slot_scan"});
  expect_bits_of_the_cpu(device);
  EXPECT_NE(steps_.str().find("on cpu, since its state lies there"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(Models, Fallback, testing::ValuesIn(generating_models()), fixture_name);

}  // namespace
}  // namespace treadle::test
