// What the engine refuses, and how it goes on after a fault.

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "engine/batcher_runs.h"
#include "engine/input_lists.h"
#include "engine/loading.h"
#include "engine/model_text.h"
#include "engine/perplexity.h"
#include "engine/state_layout.h"
#include "engine/trial_steps.h"
#include "support/embedding_runs.h"
#include "support/errors.h"
#include "support/partial_device.h"
#include "treadle/ops/shape.h"

namespace treadle::test {
namespace {

template <class Expected>
testing::AssertionResult refuses_to_load(const std::string& model, const EngineOptions& options,
                                         std::string_view phrase) {
  const Checkpoint checkpoint(small_model(model));
  return throws<Expected>([&] { const Engine engine(checkpoint, cpu(), options); }, {phrase});
}

TEST(Refusals, SizesThatAreNotPositive) {
  EXPECT_TRUE(refuses_to_load<ValueError>("llama", {.memory = {.context = 0}}, "must be positive"));
  EXPECT_TRUE(refuses_to_load<ValueError>("llama", {.memory = {.sequences = 0}}, "must be positive"));
  EXPECT_TRUE(refuses_to_load<ValueError>("llama", {.memory = {.cache_tokens = -1}}, "cannot have -1 tokens"));
  EXPECT_TRUE(refuses_to_load<ValueError>("llama", {.chunk = 0}, "a chunk needs at least 1 token, not 0"));

  Engine engine(Checkpoint(small_model("llama")), cpu(), {.chunk = 1});
  EXPECT_TRUE(throws<ValueError>([&] { const Batcher batcher(engine, std::nullopt, {.busy_chunk = 0}); },
                                 {"a busy chunk needs at least 1 token, not 0"}));
  EXPECT_NO_THROW(const Batcher batcher(engine, std::nullopt, {.busy_chunk = 1}));
}

TEST(Refusals, AContextPastTheLearnedPositions) {
  EXPECT_TRUE(refuses_to_load<LimitError>("gpt2", {.memory = {.context = 49}}, "has positions for 48"));
  EXPECT_EQ(Engine(Checkpoint(small_model("gpt2")), cpu(), {.memory = {.context = 48}}).limits().context, 48);
}

TEST(Refusals, AQuantizedCacheForHeadsNarrowerThanABlock) {
  EXPECT_TRUE(refuses_to_load<UnsupportedError>("gemma4", {.memory = {.kv_type = DType::q8_0}},
                                                "a multiple of 32 wide, and this model's are 4"));
}

TEST(Refusals, ARecurrentStateBeyondAnyMemory) {
  std::array<LayerState, 1> layers{};
  layers[0].kind = StateKind::recurrent;
  layers[0].shapes.push_back(Shape{1 << 20, 1 << 20});
  EXPECT_EQ(bytes_per_page(layers, DType::f16)[kSlotPool], std::int64_t{4} << 40);
  layers[0].shapes.push_back(Shape{1 << 20, (1 << 20) + 1});
  EXPECT_TRUE(throws<LimitError>([&] { bytes_per_page(layers, DType::f16); }, {"[1048576, 1048577] is too large"}));
}

TEST(Refusals, MoreRanksThanSharedKeysAllow) {
  // Of its six layers, the last two read the keys of the two before them, so those four stay together.
  const Checkpoint checkpoint(small_model("gemma4"));
  PartialDevice first, second, third, fourth;
  Devices ranks({&first, &second, &third, &fourth});
  ranks.are_ranks = true;
  EXPECT_TRUE(throws<UnsupportedError>([&] { split_layers(checkpoint, ranks, {}, 8); },
                                       {"share keys and values", "3 ranks at most, not 4"}));
  ranks.all.pop_back();
  EXPECT_EQ(split_layers(checkpoint, ranks, {}, 8).back().layers.first, 2);
}

TEST(Refusals, AModelOfTheWrongStructure) {
  EXPECT_TRUE(refuses_to_load<UnsupportedError>("embedding/bert", {}, "a bert model is an encoder"));
  const Checkpoint t5(small_model("t5/gated"));
  EXPECT_TRUE(throws<UnsupportedError>([&] { const Embedder embedder(t5, cpu()); }, {"is an encoder-decoder"}));
}

TEST(Refusals, SamplingOptionsOutOfRange) {
  Served served(Checkpoint(small_model("llama")), {});
  const auto refuses = [&](const SamplingOptions& sampling, std::string_view phrase) {
    return throws<ValueError>([&] { served.submit({.prompt = {1}, .sampling = sampling}); }, {phrase});
  };
  EXPECT_TRUE(refuses({.frequency_penalty = 101}, "the frequency penalty must be from -100 to 100, not 101"));
  EXPECT_TRUE(refuses({.presence_penalty = -101}, "the presence penalty must be from -100 to 100, not -101"));
  EXPECT_TRUE(refuses({.min_p = NAN}, "min-p must be from 0 to 1, not nan"));
  const SamplingOptions utmost{.frequency_penalty = 100, .presence_penalty = -100, .min_p = 1};
  EXPECT_EQ(served.serve({.prompt = {1}, .max_tokens = 2, .sampling = utmost}).choices.front().tokens.size(), 2);
}

TEST(Refusals, ComparingModelsWhoseLimitsDiffer) {
  const Checkpoint checkpoint(small_model("llama"));
  const EngineOptions options{.memory = {.context = 16}, .chunk = 8};
  Engine engine(checkpoint, cpu(), options);
  const Tokens text = random_tokens(16, 1);
  const auto refuses = [&](Engine other) {
    return throws<ValueError>([&] { score_text(engine, &other, text, {}); }, {"same vocabulary, context and chunk"});
  };
  EXPECT_TRUE(refuses(Engine(random_model("llama", DType::q8_0, 1).open(), cpu(), options)));
  EXPECT_TRUE(refuses(Engine(checkpoint, cpu(), {.memory = {.context = 12}, .chunk = 8})));
  EXPECT_TRUE(refuses(Engine(checkpoint, cpu(), {.memory = {.context = 16}, .chunk = 4})));
  Engine twin(checkpoint, cpu(), options);
  EXPECT_EQ(score_text(engine, &twin, text, {}).same_best.value(), 1);
}

TEST(Refusals, TrialStepsThatLeaveNoRoomToDecode) {
  const Checkpoint checkpoint(small_model("gpt2"));
  EXPECT_TRUE(throws<LimitError>([&] { trial_steps(checkpoint, cpu(), {}, 48, 1); },
                                 {"need a context of 49 tokens, but it has 48"}));
  EXPECT_EQ(trial_steps(checkpoint, cpu(), {}, 47, 1).size(), 2);
}

TEST(Refusals, TextForAModelWithNoTokenizer) {
  EXPECT_TRUE(throws<FileError>([] { ModelText(small_model("llama")).tokenizer(); }, {"has no tokenizer.json,"}));
  EXPECT_TRUE(throws<FileError>([] { ModelText(small_model("llama") / "model.gguf").tokenizer(); },
                                {"model.gguf has no tokenizer,"}));
}

TEST(Refusals, ATokenizerOfAnUnknownKindCanBeDoneWithoutButNotADamagedOne) {
  GgufDraft draft = GgufDraft::read(small_model("llama") / "model.gguf");
  draft.metadata.set("tokenizer.ggml.model", "rwkv");
  const ModelText unknown(draft.open());
  EXPECT_TRUE(throws<UnsupportedError>([&] { unknown.tokenizer(); }, {"rwkv"}));
  EXPECT_FALSE(unknown.tokenizer_if_usable().has_value());

  draft.metadata.set("tokenizer.ggml.model", "llama");
  const ModelText damaged(draft.open());
  EXPECT_TRUE(throws<FormatError>([&] { damaged.tokenizer_if_usable(); }, {"tokenizer.ggml."}));
}

TEST(Refusals, NamesAndTasksThatAnEmbedderLacks) {
  EXPECT_TRUE(throws<ValueError>([] { parse_pooling("median"); }, {"unknown pooling \"median\""}));

  ModuleList modules;
  EXPECT_TRUE(throws<ValueError>([&] { named_prompt(modules, "title"); }, {"named \"title\". It has none"}));
  modules.prompts = {{"passage", "P: "}, {"query", "Q: "}};
  EXPECT_TRUE(throws<ValueError>([&] { named_prompt(modules, "title"); }, {"It has passage, query"}));
  EXPECT_EQ(named_prompt(modules, "query"), "Q: ");

  const ModuleList pooled = read_module_list(Checkpoint(small_embedder("bert")), Pooling::mean);
  EXPECT_TRUE(throws<UnsupportedError>([&] { check_modules_for(Task::rerank, pooled, "bert"); },
                                       {"reranking needs one score, but bert gives"}));
  EXPECT_NO_THROW(check_modules_for(Task::embed, pooled, "bert"));
}

TEST(Refusals, AnEmbeddingThatIsNotFinite) {
  constexpr TokenId bad = 99;
  GgufDraft draft = random_model("llama", DType::f32, 1);
  ASSERT_EQ(draft.tensors.front().first, "token_embd.weight");
  copy(from_values(std::vector{NAN}, {1}), slice(draft.tensors.front().second, 0, bad, bad + 1));
  Embedder embedder(draft.open(), cpu());
  const std::vector<EmbeddingInput> good{{.tokens = {1, 2, 3}}};
  const auto before = embed_all(embedder, good);
  EXPECT_TRUE(throws<ValueError>([&] { embed_all(embedder, {{.tokens = {1, 2, 3, bad}}}); }, {"not finite"}));
  EXPECT_EQ(embed_all(embedder, good), before);
}

/// Can be told to fail once it has written an upload.
class FailingUploads final : public conformance::ForwardingDevice {
 public:
  FailingUploads() : ForwardingDevice(cpu()) {}

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return inner().prepare(spec); }

  void upload(std::span<const std::byte> bytes, Address destination) override {
    inner().upload(bytes, destination);
    if (std::exchange(fails_next, false)) throw DeviceError("it was told to fail");
  }

  bool fails_next = false;
};

TEST(Refusals, APageTableOnAnotherDeviceOrAfterAFailedUpload) {
  FailingUploads device;
  PageTable table(1, 3, std::array<Device*, 1>{&device});
  const PartialDevice other;
  EXPECT_TRUE(throws<DeviceError>([&] { table.on(other); }, {"partial runs no layer of this model"}));

  table.set_row(0, std::array{1, 2, 3});
  device.fails_next = true;
  EXPECT_TRUE(throws<DeviceError>([&] { table.set_row(0, std::array{1, 7, 8}); }, {"told to fail"}));
  table.set_row(0, std::array{1, 2, 3});
  EXPECT_EQ(tokens_of(table.on(device)), (Tokens{1, 2, 3}));
}

enum class Fault : std::uint8_t { none, finish, copy };

/// A runner that fails once where `fault` says, as one on another host may.
class FailingStepper final : public Stepper {
 public:
  FailingStepper(std::unique_ptr<Stepper> inner, Fault& fault) : inner_(std::move(inner)), fault_(fault) {}

  std::int64_t depth() const override { return inner_->depth(); }
  StepId start(std::span<const Slice> step) override { return inner_->start(step); }
  void read_logits(std::int64_t row, std::span<float> logits) const override { inner_->read_logits(row, logits); }

  std::span<const LogitRow> finish(StepId step) override {
    fail_at(Fault::finish);
    return inner_->finish(step);
  }

  void copy_slot(PageId from, PageId to) override {
    fail_at(Fault::copy);
    inner_->copy_slot(from, to);
  }

 private:
  void fail_at(Fault here) {
    if (fault_ != here) return;
    fault_ = Fault::none;
    throw DeviceError("it was told to fail");
  }

  std::unique_ptr<Stepper> inner_;
  Fault& fault_;
};

/// On a recurrent model, whose state is copied at the end of a prompt's last whole page.
class StepperFaults : public testing::Test {
 protected:
  std::unique_ptr<Engine> failing_engine() {
    const SchedulerLimits& limits = solo.limits();
    const LayerDevices devices = place_layers(split_layers(checkpoint, cpu(), options.memory, options.chunk), cpu());
    auto runner = std::make_unique<Runner>(load_for_engine(checkpoint, devices, options, limits.context),
                                           checkpoint.config(), limits, DType::f16, Execution::fused, devices, nullptr);
    return std::make_unique<Engine>(limits, std::make_unique<FailingStepper>(std::move(runner), fault));
  }

  /// The request fails, and leaves no page held. Returns what became of a repeat, which must equal its solo run.
  Served::Record fail_and_repeat(Fault where) {
    fault = where;
    const Served::Record failed = served.serve(request);
    const auto rethrow = [&] {
      if (failed.error) std::rethrow_exception(failed.error);
    };
    EXPECT_TRUE(throws<DeviceError>(rethrow, {"told to fail"}));
    EXPECT_TRUE(failed.choices.front().tokens.empty());
    Served::Record repeat = served.serve(request);
    EXPECT_TRUE(repeat.choices.front() == alone(solo, request));
    return repeat;
  }

  const Checkpoint checkpoint{small_model("mamba")};
  const EngineOptions options{.memory = {.context = 128, .sequences = 4, .cache_tokens = 512}};
  const GenerationRequest request{.prompt = random_tokens(70, 1), .max_tokens = 4, .logprobs = 1};
  Engine solo{checkpoint, cpu(), options};
  Fault fault = Fault::none;
  Served served{failing_engine(), BatcherOptions()};
};

TEST_F(StepperFaults, LogitsThatNeverComeFailTheRequestAndItsPrefixStays) {
  EXPECT_EQ(fail_and_repeat(Fault::finish).cached_tokens, 64);
}

TEST_F(StepperFaults, AStateThatCannotBeSavedFailsTheRequestAndIsNotReused) {
  EXPECT_EQ(fail_and_repeat(Fault::copy).cached_tokens, 0);
}

TEST_F(StepperFaults, AStateThatCannotBeRestoredFailsTheRequestAndStaysCached) {
  served.serve(request);
  EXPECT_EQ(fail_and_repeat(Fault::copy).cached_tokens, 64);
}

}  // namespace
}  // namespace treadle::test
