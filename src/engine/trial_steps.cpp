#include "engine/trial_steps.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <random>

#include "base/fail.h"
#include "engine/embedder.h"
#include "models/family.h"

namespace treadle {
namespace {

/// From the middle of the vocabulary, since special tokens lie at its ends.
std::vector<TokenId> draw_tokens(std::int64_t count, std::int64_t vocabulary, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<TokenId> tokens(count);
  for (TokenId& token : tokens) token = static_cast<TokenId>(vocabulary / 4 + random() % (vocabulary / 2 + 1));
  return tokens;
}

struct Decoding {
  Decoding(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options)
      : engine(checkpoint, devices, options) {}

  Engine engine;
  SequenceHandle sequence;
};

}  // namespace

TrialSteps trial_steps(const Checkpoint& checkpoint, const Devices& devices, EngineOptions options, std::int64_t tokens,
                       std::uint64_t seed) {
  const ModelConfig& config = checkpoint.config();
  const bool decodes = config.family->structure != Structure::encoder && checkpoint.has_head();
  const std::int64_t needed = tokens + (decodes ? 1 : 0);
  const std::int64_t context = options.memory.context.value_or(std::min(needed, config.context));
  if (needed > context) fail<LimitError>("the steps need a context of {} tokens, but it has {}", needed, context);
  options.memory.context = context;
  options.chunk = std::bit_ceil(static_cast<std::uint64_t>(tokens));
  const std::vector<TokenId> prompt = draw_tokens(tokens, config.vocabulary, seed);

  if (!decodes) {
    const auto embedder = std::make_shared<Embedder>(checkpoint, devices, options, Pooling::none);
    return {{"text", [=] { embedder->step(std::vector{EmbeddingInput{prompt}}); }}};
  }
  const auto run = std::make_shared<Decoding>(checkpoint, devices, options);
  const auto start = [=] {
    run->sequence = nullptr;
    run->sequence = run->engine.scheduler().add(prompt, kLastToken);
    run->engine.step();
  };
  const auto go_on = [=] {
    run->engine.scheduler().append(*run->sequence, prompt.front());
    run->engine.step();
  };
  return {{"prompt", start}, {"decoding", go_on}};
}

}  // namespace treadle
