// Every small model on Vulkan. The check `vulkan` runs this, as lavapipe is slow to compile the shaders.

#include "backends/gpu/needs_vulkan.h"
#include "engine/fixture_models.h"
#include "engine/logits.h"
#include "support/embedding_runs.h"

namespace treadle::test {
namespace {

class ModelOnVulkan : public NeedsVulkan, public testing::WithParamInterface<std::string> {};

TEST_P(ModelOnVulkan, RunsWhollyThereAndIsNearTheCpu) {
  const Checkpoint checkpoint(small_model(GetParam()));
  std::string plans;
  // Two chunks of a prompt, and a decoding step.
  const auto logits = [&](Device& device) {
    const auto note = [&](const std::string&, const Program& program) { plans += program.describe(); };
    Engine engine(checkpoint, device, {.memory = {.kv_type = DType::f32, .context = 48}, .chunk = 16, .on_plan = note});
    return sequence_logits(engine, random_tokens(33, 1), 20);
  };
  const std::vector<float> actual = logits(open_device("vulkan:0"));
  EXPECT_NE(plans.find("vulkan:0"), std::string::npos);
  EXPECT_EQ(plans.find("cpu"), std::string::npos) << plans;

  const std::vector<float> expected = logits(cpu());
  const std::size_t width = checkpoint.config().vocabulary;
  ASSERT_EQ(expected.size(), 13 * width);
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t start = 0; start < expected.size(); start += width) {
    const double shift = log_sum_exp({&actual[start], width}) - log_sum_exp({&expected[start], width});
    for (std::size_t at = start; at < start + width; ++at) ASSERT_NEAR(actual[at] - shift, expected[at], 1e-3) << at;
  }
}

INSTANTIATE_TEST_SUITE_P(Every, ModelOnVulkan, testing::ValuesIn(generating_models()), fixture_name);

class EmbeddersOnVulkan : public NeedsVulkan {};

TEST_F(EmbeddersOnVulkan, GiveTheStatesOfTransformers) {
  for (const std::string& name : small_embedders()) {
    expect_recorded_states(small_embedder(name), Checkpoint(small_embedder(name)), open_device("vulkan:0"));
  }
}

}  // namespace
}  // namespace treadle::test
