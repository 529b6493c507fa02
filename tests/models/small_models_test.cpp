// Random models with odd sizes, against float32 transformers.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support/gguf_draft.h"
#include "support/model_runs.h"
#include "treadle/files.h"

namespace treadle::test {
namespace {

constexpr float kTolerance = 1e-3F;

class SmallModel : public testing::TestWithParam<std::string> {
 protected:
  SmallModel() {
    const auto expected = load_safetensors(folder_ / "expected.safetensors");
    for (const float token : to_floats(expected.at("tokens"))) tokens_.push_back(static_cast<TokenId>(token));
    logits_ = to_floats(expected.at("logits"));
  }

  /// The largest distance from transformers' logits.
  float error(const Checkpoint& checkpoint, Device& device, std::int64_t chunk, std::int64_t first_wanted = 0) const {
    Engine engine(checkpoint, device, {.memory = {.kv_type = DType::f32}, .chunk = chunk});
    const std::vector<float> logits = logits_of(engine, tokens_, first_wanted);
    const std::span<const float> expected = std::span(logits_).subspan(first_wanted * engine.limits().vocabulary);
    if (logits.size() != expected.size()) return INFINITY;
    float largest = 0;
    for (std::size_t i = 0; i < logits.size(); ++i) largest = std::max(largest, std::abs(logits[i] - expected[i]));
    return largest;
  }

  void expect_agreement(const Checkpoint& checkpoint) const {
    std::vector<Device*> devices{&open_device("reference")};
    for (const std::string& isa : cpu_instruction_sets()) devices.push_back(&open_device("cpu", {.isa = isa}));
    for (Device* device : devices) {
      SCOPED_TRACE(describe(*device).description);
      EXPECT_LT(error(checkpoint, *device, 512), kTolerance);
      EXPECT_LT(error(checkpoint, *device, 1), kTolerance);
      EXPECT_LT(error(checkpoint, *device, 13, 30), kTolerance) << "with steps that want no logits, some, and all";
    }
  }

  std::filesystem::path folder_ = small_model(GetParam());
  std::vector<TokenId> tokens_;
  std::vector<float> logits_;
};

TEST_P(SmallModel, AgreesWithTransformersFromAFolder) { expect_agreement(Checkpoint(folder_)); }

TEST_P(SmallModel, AgreesWithTransformersFromGguf) { expect_agreement(Checkpoint(folder_ / "model.gguf")); }

TEST_P(SmallModel, DescriptionTurnsAFolderIntoTheSameGguf) {
  const Checkpoint folder(folder_);
  const GgufFile expected = open_gguf(folder_ / "model.gguf");
  GgufDraft draft;
  write_config(folder.config(), draft.metadata);
  for (const std::string& key : expected.metadata().keys()) {
    EXPECT_EQ(to_string(draft.metadata.value(key)), to_string(expected.metadata().value(key))) << key;
    EXPECT_EQ(draft.metadata.value(key).type, expected.metadata().value(key).type) << key;
  }
  for (const StoredWeight& weight : folder.weights()) {
    const Tensor& tensor = draft.tensors.emplace_back(weight.spec.name, folder.gguf_tensor(weight)).second;
    EXPECT_EQ(to_floats(tensor), to_floats(expected.tensor(weight.spec.name))) << weight.spec.name;
  }
  if (const std::vector<float>& divisors = folder.config().rope.divisors; !divisors.empty()) {
    draft.tensors.emplace_back(kRopeDivisorsName, from_values(divisors, {std::ssize(divisors)}));
  }
  EXPECT_EQ(draft.tensors.size(), expected.tensors().size());
  EXPECT_LT(error(draft.open(), cpu(), 512), kTolerance);
}

INSTANTIATE_TEST_SUITE_P(Each, SmallModel, testing::Values("llama", "llama-linear", "qwen3", "gpt2"));

}  // namespace
}  // namespace treadle::test
