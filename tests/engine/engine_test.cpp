#include <gtest/gtest.h>

#include <cmath>

#include "engine/perplexity.h"
#include "engine/random_model.h"
#include "models/weights.h"
#include "support/errors.h"
#include "support/model_runs.h"
#include "support/resource_cap.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

/// 2 layers, keys and values, 2 heads of 32, in f16.
constexpr std::int64_t kBytesPerToken = std::int64_t{2} * 2 * 2 * 32 * 2;

class Memory : public testing::Test {
 protected:
  static std::vector<MemoryBudget> free_bytes(std::int64_t bytes) {
    return {{.device = "cpu", .free_bytes = bytes, .layers = {0, 2}}};
  }

  std::vector<MemoryBudget> free_for(std::int64_t tokens) const {
    return free_bytes(kWorkingBytes + loaded_bytes(checkpoint_, {}) + tokens * kBytesPerToken);
  }

  Checkpoint checkpoint_ = random_model("llama", DType::q8_0).open();
};

TEST_F(Memory, TheDefaultContextIsTheModelsOwnOrWhatFits) {
  EXPECT_EQ(fit_memory(checkpoint_, {}, free_for(704)).context, 700);
  EXPECT_EQ(fit_memory(checkpoint_, {}, free_for(704)).cache_bytes, 704 * kBytesPerToken);
  EXPECT_EQ(fit_memory(checkpoint_, {}, free_for(500)).context, 480);
  EXPECT_EQ(fit_memory(checkpoint_, {.sequences = 2}, free_for(704)).context, 352);
}

TEST_F(Memory, WhatDoesNotFitIsRefusedWithTheFigures) {
  EXPECT_TRUE(throws<MemoryError>([&] { fit_memory(checkpoint_, {.context = 640}, free_for(500)); },
                                  {"640 tokens", "327.7 kB", "of weights", "480 would fit"}));
  EXPECT_TRUE(throws<MemoryError>([&] { fit_memory(checkpoint_, {}, free_for(100)); }, {"96 would fit"}));
  EXPECT_TRUE(
      throws<MemoryError>([&] { fit_memory(checkpoint_, {}, free_bytes(1'000'000)); }, {"the weights need", "1.0 MB"}));
  EXPECT_TRUE(throws<LimitError>([&] { plan_memory(checkpoint_, {.context = INT64_MAX}); }));
}

TEST_F(Memory, ASharedCacheIsSizedApartFromTheContext) {
  const auto sizes = [&](const MemoryOptions& options) {
    const MemoryPlan plan = plan_memory(checkpoint_, options);
    return std::vector{plan.context, plan.cache_bytes / kBytesPerToken};
  };
  EXPECT_EQ(sizes({.sequences = 8, .cache_tokens = 1000}), (std::vector<std::int64_t>{700, 1024}));
  EXPECT_EQ(sizes({.sequences = 8, .cache_tokens = 256}), (std::vector<std::int64_t>{256, 256}));
  for (const std::int64_t context : {8192, 65536}) {
    EXPECT_EQ(sizes({.context = context, .sequences = 8, .cache_tokens = kAutomaticCache}),
              (std::vector{context, std::max(context, 8 * kUsualTokens)}));
  }
  EXPECT_TRUE(throws<MemoryError>([&] { fit_memory(checkpoint_, {.cache_tokens = 4096}, free_for(1000)); },
                                  {"4096 tokens", "A cache of 992 would fit"}));
  EXPECT_TRUE(throws<LimitError>([&] { plan_memory(checkpoint_, {.cache_tokens = INT64_MAX}); }));
}

TEST(Engine, LogitsThatAreNotFiniteFailTheirSequenceAlone) {
  GgufDraft draft = random_model("llama", DType::f32);
  Engine sound(draft.open(), cpu());
  const std::vector<float> expected = logits_of(sound, std::vector{1, 2}, 1);

  ASSERT_EQ(draft.tensors.front().first, "token_embd.weight");
  copy(from_values(std::vector{NAN}, {1}), slice(draft.tensors.front().second, 0, 9, 10));
  Engine engine(draft.open(), cpu());
  const SequenceHandle bad = engine.scheduler().add(std::vector{3, 9, 4}, 2);
  const SequenceHandle good = engine.scheduler().add(std::vector{1, 2}, 1);
  ASSERT_EQ(engine.step().size(), 2);
  EXPECT_TRUE(throws<ValueError>([&] { engine.logits(0); }, {"position 2", "not finite"}));
  const std::span<const float> logits = engine.logits(1);
  EXPECT_EQ(std::vector(logits.begin(), logits.end()), expected);
  EXPECT_TRUE(throws<IndexError>([&] { engine.logits(2); }));
}

TEST(Engine, PerplexityRefusesAnEncoderDecoder) {
  Engine engine(Checkpoint(small_model("t5/gated")), cpu(), {.memory = {.context = 16}});
  EXPECT_TRUE(
      throws<UnsupportedError>([&] { score_text(engine, nullptr, random_tokens(16, 1), {}); }, {"encoder-decoder"}));
}

TEST(Engine, StatesThatMakeNoSenseAreRefused) {
  const LayerState full = LayerState::full({2, 32});
  const auto refused = [](const std::vector<LayerState>& layers, std::string_view phrase) {
    return throws<FormatError>([&] { check_layer_states(layers); }, {phrase});
  };
  EXPECT_TRUE(refused({full, LayerState::windowed({2, 32}, 0)}, "layer 1 has a window of 0"));
  EXPECT_TRUE(refused({LayerState::shared_with(1), full}, "layer 0 cannot share"));
  EXPECT_TRUE(refused({LayerState::recurrent({{4}}), LayerState::shared_with(0)}, "layer 1 cannot share"));
}

TEST(Engine, QuantizingWhileLoadingEqualsLoadingAQuantizedFile) {
  const std::vector<TokenId> prompt = random_tokens(5, 1);
  const auto logits = [&](const GgufDraft& draft, std::optional<DType> weight_type) {
    Engine engine(draft.open(), cpu(), {.memory = {.weight_type = weight_type}});
    return logits_of(engine, prompt);
  };
  const auto converted = [](GgufDraft draft, DType dtype) {
    for (auto& [name, tensor] : draft.tensors) tensor = tensor.rank() == 2 ? cast(tensor, dtype) : tensor;
    return draft;
  };
  const GgufDraft floats = random_model("llama", DType::f16);
  const GgufDraft blocks = converted(floats, DType::q4_0);
  EXPECT_NE(logits(floats, DType::q4_0), logits(floats, {}));
  EXPECT_EQ(logits(floats, DType::q4_0), logits(blocks, {}));
  EXPECT_EQ(logits(blocks, DType::q8_0), logits(blocks, {})) << "what is quantised stays as it is";
  EXPECT_EQ(logits(blocks, DType::f32), logits(converted(blocks, DType::f32), {}));
}

TEST_F(Memory, ACacheOneTokenPastTheLimitIsRefused) {
  const ResourceCap cap;
  constexpr std::int64_t kTooMany = (std::int64_t{1} << 31) - 32;
  EXPECT_EQ(plan_memory(checkpoint_, {.cache_tokens = kTooMany - 1}).cache_bytes, kTooMany * kBytesPerToken);
  EXPECT_TRUE(throws<LimitError>([&] { plan_memory(checkpoint_, {.cache_tokens = kTooMany}); }, {"2147483616 tokens"}));
}

TEST_F(Memory, NoStepIsLongerThanTheLimit) {
  const ResourceCap cap;
  EXPECT_EQ(plan_memory(checkpoint_, {.context = 8192}, 4095).limits.chunk, 4095);
  EXPECT_EQ(plan_memory(checkpoint_, {.context = 8192}, 4097).limits.chunk, 4096);
}

}  // namespace
}  // namespace treadle::test
