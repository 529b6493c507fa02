#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/progress.h"
#include "engine/engine.h"

namespace treadle {

/// A mean, and how far off it may be.
class Mean {
 public:
  void add(double value);
  std::int64_t count() const { return count_; }
  double value() const { return mean_; }
  /// 0 for fewer than two values.
  double standard_error() const;

 private:
  std::int64_t count_ = 0;
  double mean_ = 0;
  double squared_deviations_ = 0;
};

struct PerplexityScore {
  /// The negative log-likelihood of each scored token, in nats. The perplexity is the exponential of its mean.
  Mean surprise;

  // These three are empty with no other model.
  Mean other_surprise;
  /// D(other || model) over each scored position.
  Mean kl_divergence;
  /// 1 where the two find the same token likeliest, else 0.
  Mean same_best;
};

/// Scores a text as llama-perplexity does. It is cut into windows as long as the engine's context, and a shorter rest
/// is left out. Each starts from an empty cache, with `start_token` in place of its first token if there is one. The
/// predictions made from the second half of each window are scored.
///
/// `other` may be null. Its vocabulary, context and chunk must be the engine's, or this throws ValueError. Throws
/// UnsupportedError for an encoder-decoder.
PerplexityScore score_text(Engine& engine, Engine* other, std::span<const TokenId> tokens,
                           std::optional<TokenId> start_token, const ProgressCallback& progress = {});

}  // namespace treadle
