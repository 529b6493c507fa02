#pragma once

// Arithmetic on a row of finite logits.

#include <cstdint>
#include <span>
#include <vector>

#include "text/tokenizer/token_id.h"

namespace treadle {

struct ScoredToken {
  TokenId id = 0;
  float score = 0;
};

/// The order of preference: by score, and then the lower id.
inline bool is_better(const ScoredToken& a, const ScoredToken& b) {
  return a.score > b.score || (a.score == b.score && a.id < b.id);
}

/// Replaces `best` with the `count` highest logits, best first. It allocates nothing if `best` has room for them.
void find_best(std::span<const float> logits, std::int64_t count, std::vector<ScoredToken>& best);

/// What turns the logits into log-probabilities when it is subtracted from each.
double log_sum_exp(std::span<const float> logits);

/// The Kullback-Leibler divergence D(p || q) in nats, from two rows of logits.
double kl_divergence(std::span<const float> p, std::span<const float> q);

}  // namespace treadle
