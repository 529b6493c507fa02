// The random encoder-decoders of tests/oracles/small_t5.py, against float32 transformers.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "io/json.h"
#include "models/convert.h"
#include "models/t5_config.h"
#include "support/errors.h"
#include "support/gguf_draft.h"
#include "support/model_runs.h"
#include "support/resource_cap.h"
#include "support/scratch_folder.h"
#include "treadle/files.h"

namespace treadle::test {
namespace {

constexpr float kTolerance = 1e-3F;

class SmallT5 : public testing::TestWithParam<std::string> {
 protected:
  void expect_agreement(const Checkpoint& checkpoint, const Devices& devices, std::int64_t chunk = 512,
                        std::int64_t first_wanted = 0) const {
    Engine engine(checkpoint, devices, {.memory = {.kv_type = DType::f32}, .chunk = chunk});
    const std::vector<float> logits = logits_of(engine, source_, target_, first_wanted);
    const std::vector<float> expected = to_floats(expected_.at("logits"));
    const std::size_t skipped = first_wanted * engine.limits().vocabulary;
    ASSERT_EQ(skipped + logits.size(), expected.size());
    for (std::size_t i = 0; i < logits.size(); ++i) ASSERT_NEAR(logits[i], expected[skipped + i], kTolerance) << i;
  }

  std::filesystem::path folder_ = small_model("t5") / GetParam();
  std::map<std::string, Tensor> expected_ = load_safetensors(folder_ / "expected.safetensors");
  std::vector<TokenId> source_ = tokens_of(expected_.at("source"));
  std::vector<TokenId> target_ = tokens_of(expected_.at("target"));
};

TEST_P(SmallT5, AgreesWithTransformersFromAFolder) {
  const Checkpoint checkpoint(folder_);
  expect_agreement(checkpoint, open_device("reference"));
  for (const std::string& isa : cpu_instruction_sets()) {
    SCOPED_TRACE(isa);
    expect_agreement(checkpoint, open_device("cpu", {.isa = isa}));
    expect_agreement(checkpoint, open_device("cpu", {.isa = isa}), 13, 30);
  }
}

TEST_P(SmallT5, AgreesWithTransformersFromGguf) { expect_agreement(Checkpoint(folder_ / "model.gguf"), cpu()); }

TEST_P(SmallT5, AgreesWithTransformersOnceConverted) {
  const ScratchFolder scratch;
  const std::filesystem::path path = scratch / "converted.gguf";
  for (const std::filesystem::path& original : {folder_, folder_ / "model.gguf"}) {
    Conversion(Checkpoint(original), find_recipe("f32"), path, "small").write(cpu());
    expect_agreement(Checkpoint(path), cpu());
  }
}

TEST_P(SmallT5, AgreesWithTransformersWhenSplit) {
  expect_agreement(Checkpoint(folder_), Devices({&cpu(), &open_device("reference")}, {1, 1}), 13, 30);
}

TEST_P(SmallT5, AgreesWithTransformersOnOpenCl) {
  Device* device = nullptr;
  try {
    device = &open_device("opencl:0");
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  expect_agreement(Checkpoint(folder_), *device, 32);
}

TEST_P(SmallT5, HasTheSameBitsHoweverItIsRun) {
  const Checkpoint checkpoint(folder_);
  const auto logits = [&](int threads, const EngineOptions& options) {
    Engine engine(checkpoint, open_device("cpu", {.threads = threads}), options);
    return logits_of(engine, source_, target_);
  };
  const std::vector<float> expected = logits(1, {});
  EXPECT_EQ(logits(1, {.chunk = 1}), expected);
  EXPECT_EQ(logits(3, {.chunk = 13}), expected);
  EXPECT_EQ(logits(1, {.execution = Execution::eager}), expected);
  EXPECT_EQ(logits(1, {.execution = Execution::unfused}), expected);

  Engine engine(checkpoint, cpu(), {.memory = {.sequences = 3}, .chunk = 16});
  fill_cache_with_nan(engine);
  const SequenceHandle neighbour = engine.scheduler().add(std::span(source_).last(21), 0);
  const SequenceHandle sequence = engine.scheduler().add(source_, 0);
  for (const TokenId token : target_) {
    engine.scheduler().append(*neighbour, token);
    engine.scheduler().append(*sequence, token);
  }
  EXPECT_EQ(finish(engine, *sequence), expected);
  constexpr std::int64_t kForkedAt = 40;
  EXPECT_EQ(finish(engine, *engine.scheduler().fork(*sequence, kForkedAt)),
            std::vector(expected.begin() + kForkedAt * engine.limits().vocabulary, expected.end()));
}

TEST_P(SmallT5, SourcesOfOneBucketShareTheirPlans) {
  int plans = 0;
  Engine engine(Checkpoint(folder_), cpu(), {.on_plan = [&](const auto&, const auto&) { ++plans; }});
  for (const std::size_t length : {65, 100, 128}) logits_of(engine, std::span(source_).first(length));
  EXPECT_EQ(plans, 2) << "one for the encoder, and one for the decoder";
}

INSTANTIATE_TEST_SUITE_P(Each, SmallT5, testing::Values("tied", "gated"), [](const auto& info) { return info.param; });

// From tests/oracles/real_t5.py.
TEST(T5Buckets, AreThoseOfTransformers) {
  const auto cases = JsonValue::read(test_file("models/fixtures/real_t5.json")).at("bucketings").elements();
  ASSERT_FALSE(cases.empty());
  for (const JsonValue& expected : cases) {
    const RelativeBuckets buckets{expected.get<int>("count"), expected.get<int>("distance")};
    const auto starts = expected.get<std::vector<int>>("starts");
    const auto from_each_start = expected.get<std::vector<int>>("buckets");
    const bool both_ways = expected.get<bool>("both_ways");
    for (std::int64_t offset = starts.front(); offset <= (both_ways ? -starts.front() : 0); ++offset) {
      EXPECT_EQ(both_ways ? buckets.two_way_bucket(offset) : buckets.causal_bucket(-offset),
                from_each_start[std::ranges::upper_bound(starts, offset) - starts.begin() - 1])
          << buckets.count << " buckets, at " << offset;
    }
  }
}

ModelConfig config_with(const std::string& settings) {
  return read_config(JsonValue::parse(R"({"model_type": "t5", )" + settings + "}", "config.json"));
}

TEST(T5Config, SettingsThatMakeNoModelAreRefused) {
  const ResourceCap cap;
  EXPECT_TRUE(throws<UnsupportedError>([] { config_with(R"("feed_forward_proj": "gated-mish")"); },
                                       {"feed_forward_proj", "gated-mish"}));
  EXPECT_TRUE(throws<FormatError>([] { config_with(R"("relative_attention_num_buckets": 3)"); }, {"3 buckets"}));
  EXPECT_TRUE(throws<FormatError>([] { config_with(R"("relative_attention_max_distance": 16)"); }, {"distance of 16"}));
  EXPECT_TRUE(throws<FormatError>([] { config_with(R"("decoder_start_token_id": 32128)"); }, {"decoder_start_token"}));
  EXPECT_TRUE(throws<FormatError>([] { config_with(R"("num_decoder_layers": 0)"); }, {"num_decoder_layers"}));
  EXPECT_TRUE(throws<FormatError>([] { config_with(R"("relative_attention_num_buckets": 65537)"); }, {"1 to 65536"}));
  EXPECT_TRUE(throws<FormatError>([] { config_with(R"("relative_attention_max_distance": 65537)"); }, {"1 to 65536"}));
}

TEST(T5Config, AnActivationThatGgufCannotNameIsNotConverted) {
  GgufMetadata metadata;
  EXPECT_TRUE(throws<UnsupportedError>(
      [&] { write_config(config_with(R"("feed_forward_proj": "gated-silu")"), metadata); }, {"feed_forward_proj"}));
}

// UMT5 is written to GGUF as T5 is, but for these.
TEST(T5Gguf, RelativeTermsOfALaterLayerAreRefused) {
  GgufDraft draft = GgufDraft::read(small_model("t5/tied") / "model.gguf");
  draft.tensors.emplace_back("enc.blk.1.attn_rel_b.weight", zeros({32, 3}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { draft.open(); }, {"enc.blk.1.attn_rel_b.weight"}));
}

}  // namespace
}  // namespace treadle::test
