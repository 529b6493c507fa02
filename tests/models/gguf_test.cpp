// What a GGUF file may say of a model. The same for Hugging Face folders is in tests/cli/test_model_files.py.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdint>

#include "io/json.h"
#include "models/family.h"
#include "support/errors.h"
#include "support/gguf_draft.h"
#include "support/model_runs.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

GgufDraft draft_of(const std::string& name) { return GgufDraft::read(small_model(name) / "model.gguf"); }

std::vector<float> some_logits(Engine& engine) { return logits_of(engine, std::vector<TokenId>{5, 1, 40, 17}); }

std::vector<float> some_logits(const GgufDraft& draft) {
  Engine engine(draft.open(), cpu());
  return some_logits(engine);
}

template <class Expected, class Value>
testing::AssertionResult refuses(const char* key, const Value& value, std::initializer_list<std::string_view> phrases) {
  GgufDraft draft = draft_of("llama");
  draft.metadata.set(key, value);
  return throws<Expected>([&] { draft.open(); }, phrases);
}

TEST(GgufModel, UnknownArchitectureListsTheKnownOnes) {
  EXPECT_TRUE(refuses<UnsupportedError>("general.architecture", std::string("loom"), {"loom", "gpt2, ", "llama, "}));
}

TEST(GgufModel, SettingsThatAreNotImplementedAreRefusedByName) {
  EXPECT_TRUE(refuses<UnsupportedError>("llama.rope.scaling.type", std::string("ntk"), {"rope.scaling.type", "ntk"}));
  EXPECT_TRUE(refuses<UnsupportedError>("llama.expert_count", 8U, {"llama.expert_count", "8"}));
  EXPECT_TRUE(refuses<UnsupportedError>("llama.attention.sliding_window_pattern", 2U, {"sliding_window"}));
  EXPECT_TRUE(refuses<UnsupportedError>("llama.attention.causal", false, {"causal"}));
  EXPECT_TRUE(refuses<UnsupportedError>("llama.attention.value_length", 12U, {"value_length"}));
  EXPECT_TRUE(refuses<UnsupportedError>("llama.logit_scale", 0.5F, {"llama.logit_scale"}));
}

TEST(GgufModel, SizesThatMakeNoModelAreRefused) {
  EXPECT_TRUE(refuses<FormatError>("llama.attention.head_count", 0U, {"head_count", "not 0"}));
  EXPECT_TRUE(refuses<FormatError>("llama.block_count", 4'000'000'000U, {"block_count"}));
  EXPECT_TRUE(refuses<FormatError>("llama.attention.head_count_kv", 4U, {"6 attention heads", "4 key-value"}));
  EXPECT_TRUE(refuses<FormatError>("llama.rope.freq_base", -1.0F, {"positive"}));
  EXPECT_TRUE(refuses<FormatError>("llama.rope.dimension_count", 8U, {"rope_freqs.weight", "[5]", "[4]"}));
  EXPECT_TRUE(
      refuses<FormatError>("llama.feed_forward_length", 36U, {"blk.0.ffn_gate.weight", "[37, 18]", "[36, 18]"}));
  EXPECT_TRUE(refuses<FormatError>("llama.block_count", 3U, {"no tensor blk.2."}));
  EXPECT_TRUE(refuses<UnsupportedError>("llama.block_count", 1U, {"blk.1.", "no place"}));
}

TEST(GgufModel, HarmlessKeysChangeNothing) {
  GgufDraft draft = draft_of("llama");
  const std::vector<float> expected = some_logits(draft);
  draft.metadata.set("llama.expert_count", 0U);
  draft.metadata.set("llama.rope.scaling.type", "none");
  draft.metadata.set("llama.rope.scaling.factor", 4.0F);
  draft.metadata.set("llama.rope.scaling.finetuned", true);
  draft.metadata.set("general.name", "anything");
  EXPECT_EQ(some_logits(draft), expected);
}

TEST(GgufModel, TheOldKeyForLinearScalingCounts) {
  GgufDraft draft = draft_of("llama-linear");
  const std::vector<float> expected = some_logits(draft);
  draft.metadata.erase("llama.rope.scaling.type");
  draft.metadata.erase("llama.rope.scaling.factor");
  EXPECT_NE(some_logits(draft), expected);
  draft.metadata.set("llama.rope.scale_linear", 3.0F);
  EXPECT_EQ(some_logits(draft), expected);
}

TEST(GgufModel, ALlamaWithAWindowIsAMistral) {
  GgufDraft draft = draft_of("mistral");
  EXPECT_EQ(draft.open().config().family->name, "mistral");
  draft.metadata.erase("llama.attention.sliding_window");
  EXPECT_EQ(draft.open().config().family->name, "llama");
}

TEST(GgufModel, APatternOfWindowsCoversEveryLayer) {
  GgufDraft draft = draft_of("gemma2");
  draft.metadata.set("gemma2.attention.sliding_window_pattern", std::vector{true, false});
  EXPECT_TRUE(throws<FormatError>([&] { draft.open(); }, {"sliding_window_pattern", "3 layers"}));
}

TEST(GgufModel, LongRopeNeedsBothOfItsTensors) {
  GgufDraft draft = draft_of("phi3-longrope");
  draft.erase("rope_factors_short.weight");
  EXPECT_TRUE(throws<FormatError>([&] { draft.open(); }, {"rope_factors_short.weight"}));
}

TEST(GgufModel, ABiasThatOneLayerLacksIsAnError) {
  GgufDraft draft = draft_of("llama");
  draft.erase("blk.1.attn_k.bias");
  EXPECT_TRUE(throws<FormatError>([&] { draft.open(); }, {"blk.1.attn_k.bias"}));
}

TEST(GgufModel, AHeadThatCopiesTheEmbeddingIsKeptOnce) {
  GgufDraft draft = draft_of("qwen3");
  const Checkpoint tied = draft.open();
  draft.tensors.emplace_back("output.weight", tied.tensor(*tied.find("token_embd.weight")));
  EXPECT_EQ(draft.open().weights().size(), tied.weights().size());
}

TEST(GgufModel, ALoadedModelOutlivesAFileThatIsCutShort) {
  for (const char* name : {"llama", "gpt2"}) {
    const std::filesystem::path path = testing::TempDir() + "treadle-cut-" + std::to_string(getpid()) + ".gguf";
    std::filesystem::copy_file(small_model(name) / "model.gguf", path);
    Engine engine{Checkpoint(path), cpu()};
    std::filesystem::resize_file(path, 0);
    std::filesystem::remove(path);
    EXPECT_EQ(some_logits(engine), some_logits(draft_of(name)));
  }
}

TEST(GgufModel, AnActivationThatGgufCannotExpressIsNotWritten) {
  ModelConfig config = read_config(JsonValue::read(small_model("llama") / "config.json"));
  config.activation = Activation::gelu;
  GgufMetadata metadata;
  EXPECT_TRUE(throws<UnsupportedError>([&] { write_config(config, metadata); }, {"hidden_act"}));
}

}  // namespace
}  // namespace treadle::test
