// The cache-free mode.

#include <cmath>

#include "engine/fixture_models.h"
#include "engine/packed_inputs.h"
#include "models/weights.h"
#include "support/errors.h"

namespace treadle::test {
namespace {

class Packed : public testing::TestWithParam<std::string> {
 protected:
  static constexpr std::int64_t kMostTokens = 128;

  /// The hidden states of the text, from a batch in which others come before and after it.
  Tensor among(std::int64_t before, std::int64_t after, bool compiled) {
    const std::vector<TokenId> earlier = random_tokens(before, 2);
    const std::vector<TokenId> later = random_tokens(after, 3);
    std::vector<PackedText> texts{{earlier}, {text_}, {later}};
    std::erase_if(texts, [](const PackedText& text) { return text.tokens.empty(); });
    const PackedBucket exact = inputs_.stage(texts);

    const auto forward = [&](std::span<const Tensor>) {
      PackedBatch batch = inputs_.batch(compiled ? PackedBucket{kMostTokens, 4} : exact, config_.layer_states);
      return std::vector{model_->hidden_states(batch)};
    };
    const Tensor all = (compiled ? Program(forward, {}).run({}) : forward({})).front();
    const std::vector<float> values = to_floats(all);
    const std::int64_t width = all.size(1);
    return from_values(std::span(values).subspan(before * width, text_.size() * width), {std::ssize(text_), width});
  }

  Checkpoint checkpoint_{small_model(GetParam())};
  const ModelConfig& config_ = checkpoint_.config();
  LayerDevices devices_{std::vector(config_.layers, &cpu()), &cpu()};
  std::unique_ptr<Model> model_ = load_model(checkpoint_, devices_);
  PackedInputs inputs_{kMostTokens, devices_.layers};
  std::vector<TokenId> text_ = random_tokens(37, 1);
};

TEST_P(Packed, HasTheSameBitsAmongOtherTextsAndInABucket) {
  const std::vector<float> alone = to_floats(among(0, 0, false));
  ASSERT_TRUE(std::ranges::all_of(alone, [](float value) { return std::isfinite(value); }));
  EXPECT_TRUE(to_floats(among(21, 30, false)) == alone);
  EXPECT_TRUE(to_floats(among(21, 30, true)) == alone);
  EXPECT_TRUE(to_floats(among(1, 0, true)) == alone) << "with the last batch's tokens in the dead rows";
}

INSTANTIATE_TEST_SUITE_P(Each, Packed, testing::ValuesIn(fixture_models({Structure::decoder, Structure::encoder})),
                         fixture_name);

class PackedDecoder : public Packed {};

// tests/models holds the engine to transformers.
TEST_P(PackedDecoder, GivesTheLogitsOfTheEngine) {
  Engine engine(checkpoint_, cpu(), {.memory = {.kv_type = DType::f32}});
  const std::vector<float> expected = logits_of(engine, text_);
  const std::vector<float> actual = to_floats(model_->logits(among(5, 9, true)));
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t at = 0; at < actual.size(); ++at) ASSERT_NEAR(actual[at], expected[at], 1e-3) << at;
}

INSTANTIATE_TEST_SUITE_P(Each, PackedDecoder, testing::ValuesIn(generating_models({Structure::decoder})), fixture_name);

TEST(PackedInputs, RefuseWhatTheyCannotHold) {
  PackedInputs inputs(8, std::array{&cpu()});
  const std::vector<TokenId> four(4, 1);
  const std::vector<TokenId> five(5, 1);
  const auto stage = [&](const std::vector<PackedText>& texts) { return inputs.stage(texts); };
  EXPECT_TRUE(throws<ValueError>([&] { stage({}); }, {"at least one"}));
  EXPECT_TRUE(throws<ValueError>([&] { stage({{four}, {}}); }, {"text 1", "0 tokens"}));
  EXPECT_TRUE(throws<ValueError>([&] { stage({{four, five}}); }, {"5 segment ids"}));
  EXPECT_TRUE(throws<LimitError>([&] { stage({{four}, {five}}); }, {"8 tokens"}));
  EXPECT_EQ(stage({{four}, {four}}), (PackedBucket{8, 2}));
}

}  // namespace
}  // namespace treadle::test
