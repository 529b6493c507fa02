#pragma once

// The log-probabilities of a text's tokens: as they are recorded, and as they are reported.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/logits.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

/// Log-probabilities before any sampling option, with an entry for each token of a text.
struct Scores {
  std::vector<float> own;
  /// The likeliest tokens in its place, best first.
  std::vector<std::vector<ScoredToken>> likeliest;

  void add(std::span<const float> logits, TokenId token, std::int64_t count);
};

struct ReportedToken {
  TokenId id = 0;
  /// Before any sampling option, bias or constraint. 0 unless the request asked for log-probabilities.
  float logprob = 0;
  /// Its own, which may be part of a character or the spelling of a special token. Empty with no tokenizer.
  std::string bytes;
};

/// One position of a prompt or a reply.
struct TokenReport {
  ReportedToken token;
  /// As many as GenerationRequest::logprobs, best first.
  std::vector<ReportedToken> likeliest;
};

/// Of the tokens from `first` on. `scores` has an entry for each of `tokens`, or none at all.
std::vector<TokenReport> report_tokens(std::span<const TokenId> tokens, std::int64_t first, const Scores& scores,
                                       const std::optional<Tokenizer>& tokenizer);

}  // namespace treadle
