#pragma once

#include <optional>
#include <vector>

#include "engine/sampler.h"
#include "models/checkpoint.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

/// How a model's makers say that it should generate.
struct GenerationDefaults {
  /// As transformers has it, a model that does not ask for sampling takes the likeliest token.
  bool samples = false;
  SamplingOptions sampling;
  std::vector<TokenId> end_tokens;
};

/// The sampling options that were given, which override the model's own.
struct SamplingChoices {
  std::optional<float> temperature, top_p, min_p, repetition_penalty, frequency_penalty, presence_penalty;
  std::optional<std::int64_t> top_k;
  std::optional<std::uint64_t> seed;

  /// With a new seed each time, unless one was given.
  SamplingOptions over(const GenerationDefaults& defaults) const;
};

/// From generation_config.json and config.json, or from GGUF's `general.sampling` and `tokenizer.ggml` keys, with the
/// tokenizer's own end tokens added. A setting that is not implemented gets a warning.
GenerationDefaults read_generation_defaults(const Checkpoint& checkpoint, const std::optional<Tokenizer>& tokenizer);

}  // namespace treadle
