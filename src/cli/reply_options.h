#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "engine/generation.h"
#include "engine/generation_defaults.h"

namespace treadle::cli {

/// The options that `run` and `chat` share.
struct ReplyOptions {
  std::optional<std::string> system;
  bool parse_special = false;
  std::int64_t max_tokens = std::numeric_limits<std::int64_t>::max();
  SamplingChoices sampling;
  std::vector<std::string> stops;
  bool ignore_eos = false;
  bool speculate = false;
  std::int64_t logprobs = 0;
  bool json = false;

  void declare(Options& options);

  /// Throws UsageError if they do not go together.
  void check() const;

  /// Unless a seed was given, each request gets a new one. Throws what check_sampling() does.
  GenerationRequest request(std::vector<TokenId> prompt, const GenerationDefaults& defaults) const;
};

}  // namespace treadle::cli
