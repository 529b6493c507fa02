// Random models with odd sizes, against float32 transformers.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support/gguf_draft.h"
#include "support/model_cases.h"
#include "support/model_runs.h"
#include "treadle/files.h"

namespace treadle::test {
namespace {

constexpr float kTolerance = 1e-3F;

class SmallModel : public testing::TestWithParam<std::string> {
 protected:
  SmallModel() {
    const auto expected = load_safetensors(folder_ / "expected.safetensors");
    tokens_ = tokens_of(expected.at("tokens"));
    logits_ = to_floats(expected.at("logits"));
  }

  /// The largest distance from transformers' logits.
  float error(const Checkpoint& checkpoint, Device& device, std::int64_t chunk, std::int64_t first_wanted = 0) const {
    Engine engine(checkpoint, device, {.memory = {.kv_type = DType::f32}, .chunk = chunk});
    const std::vector<float> logits = logits_of(engine, tokens_, first_wanted);
    return distance(logits, std::span(logits_).subspan(first_wanted * engine.limits().vocabulary));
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

TEST_P(SmallModel, HasTheSameBitsHoweverItIsRun) {
  const Checkpoint checkpoint(folder_);
  const auto logits = [&](int threads, const EngineOptions& options) {
    Engine engine(checkpoint, open_device("cpu", {.threads = threads}), options);
    return logits_of(engine, tokens_);
  };
  const std::vector<float> expected = logits(1, {});
  EXPECT_EQ(logits(1, {.chunk = 1}), expected);
  EXPECT_EQ(logits(3, {.chunk = 13}), expected);
  EXPECT_EQ(logits(1, {.execution = Execution::eager}), expected);
  EXPECT_EQ(logits(1, {.execution = Execution::unfused}), expected);

  Engine engine(checkpoint, cpu(), {.memory = {.sequences = 2}, .chunk = 16});
  const SequenceHandle neighbour = engine.scheduler().add(std::span(tokens_).last(21), 0);
  EXPECT_EQ(logits_of(engine, tokens_), expected);

  Engine forking(checkpoint, cpu(), {.memory = {.sequences = 2}});
  const SequenceHandle original = forking.scheduler().add(tokens_, kNoLogits);
  finish(forking, *original);
  constexpr std::int64_t first = 40;
  EXPECT_EQ(finish(forking, *forking.scheduler().fork(*original, first)),
            std::vector(expected.begin() + first * checkpoint.config().vocabulary, expected.end()));
}

TEST_P(SmallModel, DescriptionTurnsAFolderIntoTheSameGguf) {
  const Checkpoint folder(folder_);
  const GgufFile expected = open_gguf(folder_ / "model.gguf");
  GgufDraft draft;
  write_config(folder.config(), draft.metadata);
  for (const std::string& key : expected.metadata().keys()) {
    // A key that only one side writes must leave the logits as they are, which the last line and other tests check.
    if (!draft.metadata.contains(key)) continue;
    const GgufValue& value = draft.metadata.value(key);
    EXPECT_EQ(to_string(value), to_string(expected.metadata().value(key))) << key;
    EXPECT_EQ(value.type, expected.metadata().value(key).type) << key;
  }
  for (const StoredWeight& weight : folder.weights()) {
    draft.tensors.emplace_back(weight.spec.name, folder.gguf_tensor(weight));
  }
  for (const RopeTensor& divisors : rope_tensors(folder.config().rope)) {
    draft.tensors.emplace_back(divisors.name, from_values(divisors.values, {std::ssize(divisors.values)}));
  }
  EXPECT_EQ(draft.tensors.size(), expected.tensors().size());
  for (const auto& [name, tensor] : draft.tensors) {
    ASSERT_EQ(tensor.shape(), expected.info(name).shape) << name;
    const std::vector<float> values = to_floats(tensor);
    const std::vector<float> wanted = to_floats(expected.tensor(name));
    // Some are computed, and may round the other way.
    for (std::size_t i = 0; i < values.size(); ++i) ASSERT_FLOAT_EQ(values[i], wanted[i]) << name;
  }
  EXPECT_LT(error(draft.open(), cpu(), 512), kTolerance);
}

TEST(LongRope, TheContextChoosesTheFactors) {
  const std::filesystem::path folder = small_model("phi3-longrope");
  const auto expected = load_safetensors(folder / "expected.safetensors");
  constexpr std::int64_t original = 32;
  const std::vector<TokenId> tokens = tokens_of(slice(expected.at("tokens"), 0, 0, original));
  for (const std::filesystem::path& path : {folder, folder / "model.gguf"}) {
    const auto logits = [&](std::int64_t context) {
      Engine engine(Checkpoint(path), cpu(), {.memory = {.kv_type = DType::f32, .context = context}});
      return logits_of(engine, tokens);
    };
    EXPECT_LT(distance(logits(original), to_floats(expected.at("short_logits"))), kTolerance);
    EXPECT_LT(distance(logits(original + 1), to_floats(slice(expected.at("logits"), 0, 0, original))), kTolerance);
  }
}

/// Every folder that tests/oracles/small_models.py has written.
std::vector<std::string> cases() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(small_model(""))) {
    if (std::filesystem::exists(entry.path() / "expected.safetensors")) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Each, SmallModel, testing::ValuesIn(cases()), test_name);

}  // namespace
}  // namespace treadle::test
