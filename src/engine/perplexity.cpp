#include "engine/perplexity.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/fail.h"
#include "engine/logits.h"

namespace treadle {
namespace {

auto best_token(std::span<const float> logits) {
  return std::max_element(logits.begin(), logits.end()) - logits.begin();
}

void score_window(Engine& engine, Engine* other, std::span<const TokenId> window, PerplexityScore& score) {
  // The last token is only ever predicted.
  const std::span<const TokenId> inputs = window.first(window.size() - 1);
  const std::int64_t first_scored = std::ssize(window) / 2;
  check_prompt(window, engine.limits().vocabulary, engine.limits().context);
  const SequenceHandle sequence = engine.scheduler().add(inputs, first_scored);
  const SequenceHandle other_sequence = other != nullptr ? other->scheduler().add(inputs, first_scored) : nullptr;

  while (sequence->pending() > 0) {
    const std::span<const LogitRow> rows = engine.step();
    if (other != nullptr) other->step();
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
      const TokenId next = window[rows[row].position + 1];
      const std::span<const float> logits = engine.logits(row);
      score.surprise.add(log_sum_exp(logits) - logits[next]);
      if (other == nullptr) continue;
      const std::span<const float> other_logits = other->logits(row);
      score.other_surprise.add(log_sum_exp(other_logits) - other_logits[next]);
      score.kl_divergence.add(kl_divergence(other_logits, logits));
      score.same_best.add(best_token(logits) == best_token(other_logits) ? 1 : 0);
    }
  }
}

}  // namespace

void Mean::add(double value) {
  // Welford's update, which does not subtract two large sums.
  const double deviation = value - mean_;
  mean_ += deviation / static_cast<double>(++count_);
  squared_deviations_ += deviation * (value - mean_);
}

double Mean::standard_error() const {
  return count_ < 2 ? 0 : std::sqrt(squared_deviations_ / static_cast<double>(count_ * (count_ - 1)));
}

PerplexityScore score_text(Engine& engine, Engine* other, std::span<const TokenId> tokens,
                           std::optional<TokenId> start_token, const ProgressCallback& progress) {
  const SchedulerLimits& limits = engine.limits();
  const SchedulerLimits& other_limits = other != nullptr ? other->limits() : limits;
  if (limits.start_token || other_limits.start_token) {
    fail<UnsupportedError>("perplexity is not defined for an encoder-decoder, which needs a source beside the text");
  }
  if (other_limits.vocabulary != limits.vocabulary || other_limits.context != limits.context ||
      other_limits.chunk != limits.chunk) {
    fail<ValueError>("two models can be compared only with the same vocabulary, context and chunk");
  }
  const std::int64_t length = limits.context;
  const std::int64_t windows = std::ssize(tokens) / length;
  PerplexityScore score;
  for (std::int64_t index = 0; index < windows; ++index) {
    if (progress) progress({"scoring", index, windows, ProgressUnit::items});
    std::vector<TokenId> window(tokens.begin() + index * length, tokens.begin() + (index + 1) * length);
    if (start_token) window.front() = *start_token;
    score_window(engine, other, window, score);
  }
  if (progress) progress({"scoring", windows, windows, ProgressUnit::items});
  return score;
}

}  // namespace treadle
