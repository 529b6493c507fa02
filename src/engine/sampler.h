#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "engine/logits.h"

namespace treadle {

/// They apply in the order in which they are listed. The defaults change nothing.
struct SamplingOptions {
  /// Divides the positive logits, and multiplies the negative ones, of the tokens in the prompt and the reply.
  float repetition_penalty = 1;
  /// Subtracted for each time that a token is in the reply.
  float frequency_penalty = 0;
  /// Subtracted once if a token is in the reply.
  float presence_penalty = 0;
  /// 0 takes the likeliest token.
  float temperature = 1;
  /// Keeps this many of the likeliest tokens. 0 keeps all.
  std::int64_t top_k = 0;
  /// Keeps the fewest tokens that have this share of the probability that is left.
  float top_p = 1;
  /// Keeps the tokens that have at least this share of the likeliest one's probability.
  float min_p = 0;

  std::uint64_t seed = 0;
  /// Tells apart several replies to one prompt.
  std::uint64_t choice = 0;

  /// Added to these tokens' logits, before all of the above. Each is within kMaxPenalty of 0, or is kRuledOut.
  std::vector<ScoredToken> logit_bias;
};

inline constexpr float kMaxPenalty = 100;

/// The logit of a token that is never chosen.
inline constexpr float kRuledOut = -std::numeric_limits<float>::infinity();

/// Throws ValueError, naming the option that is out of range.
void check_sampling(const SamplingOptions& options);

/// A number in [0, 1) that depends on these three and on nothing else.
double random_draw(std::uint64_t seed, std::uint64_t choice, std::int64_t position);

/// Chooses the tokens of one reply. Only its constructor allocates, and it sorts no more than the top k.
class Sampler {
 public:
  /// The prompt's tokens and the biased ones must be in the vocabulary.
  Sampler(const SamplingOptions& options, std::int64_t vocabulary, std::span<const TokenId> prompt);

  /// Chooses the next token, and counts it as part of the reply. Biases and penalties are applied to `logits` in
  /// place. Throws LimitError if every token is ruled out.
  TokenId sample(std::span<float> logits);

 private:
  void note(TokenId token);
  void penalize(std::span<float> logits) const;
  /// Fills `candidates_` with the tokens that top-k keeps, by id, scored by their probability over the likeliest one's.
  void gather(std::span<const float> logits);
  void keep_top_p();
  TokenId draw() const;

  SamplingOptions options_;
  std::int64_t position_;
  /// The distinct tokens of the prompt and the reply.
  std::vector<TokenId> seen_;
  std::vector<bool> is_seen_;
  std::vector<std::int32_t> times_in_reply_;
  std::vector<ScoredToken> candidates_;
  std::vector<ScoredToken> scratch_;
};

}  // namespace treadle
