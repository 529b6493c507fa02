#include "engine/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"

namespace treadle {
namespace {

/// One step of SplitMix64 (Steele, Lea and Flood), which spreads each bit of its input over the whole result.
std::uint64_t mix(std::uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

double total_score(std::span<const ScoredToken> tokens) {
  double total = 0;
  for (const ScoredToken& token : tokens) total += token.score;
  return total;
}

/// The worst of the fewest, best tokens whose scores reach `needed`. Halving the range takes linear time in all.
ScoredToken last_needed(std::span<ScoredToken> tokens, double needed) {
  while (tokens.size() > 1) {
    const std::size_t half = tokens.size() / 2;
    std::nth_element(tokens.begin(), tokens.begin() + half, tokens.end(), is_better);
    const double better_half = total_score(tokens.first(half));
    if (better_half >= needed) {
      tokens = tokens.first(half);
    } else {
      tokens = tokens.subspan(half);
      needed -= better_half;
    }
  }
  return tokens.front();
}

}  // namespace

void check_sampling(const SamplingOptions& options) {
  const auto check = [](const char* name, float value, float least, float most) {
    if (!(value >= least && value <= most))
      fail<ValueError>("{} must be from {} to {}, not {}", name, least, most, value);
  };
  check("the repetition penalty", options.repetition_penalty, 1 / kMaxPenalty, kMaxPenalty);
  check("the frequency penalty", options.frequency_penalty, -kMaxPenalty, kMaxPenalty);
  check("the presence penalty", options.presence_penalty, -kMaxPenalty, kMaxPenalty);

  check("top-p", options.top_p, 0, 1);
  check("min-p", options.min_p, 0, 1);
  if (!std::isfinite(options.temperature) || options.temperature < 0) {
    fail<ValueError>("the temperature must be a finite number of at least 0, not {}", options.temperature);
  }
  if (options.top_k < 0) fail<ValueError>("top-k must be at least 0, not {}", options.top_k);
  for (const ScoredToken& bias : options.logit_bias) {
    if (bias.score != kRuledOut) check("a logit bias", bias.score, -kMaxPenalty, kMaxPenalty);
  }
}

double random_draw(std::uint64_t seed, std::uint64_t choice, std::int64_t position) {
  const std::uint64_t bits = mix(mix(mix(seed) + choice) + static_cast<std::uint64_t>(position));
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

Sampler::Sampler(const SamplingOptions& options, std::int64_t vocabulary, std::span<const TokenId> prompt)
    : options_(options), position_(std::ssize(prompt)), is_seen_(vocabulary), times_in_reply_(vocabulary) {
  check_sampling(options);
  seen_.reserve(vocabulary);
  candidates_.reserve(vocabulary);
  scratch_.reserve(vocabulary);
  for (const TokenId token : prompt) note(token);
}

TokenId Sampler::sample(std::span<float> logits) {
  for (const ScoredToken& bias : options_.logit_bias) logits[bias.id] += bias.score;
  if (std::ranges::all_of(logits, [](float logit) { return logit == kRuledOut; })) {
    fail<LimitError>("no token is left to choose: the logit biases rule out all that could come next");
  }
  penalize(logits);
  TokenId token = 0;
  if (options_.temperature == 0) {
    find_best(logits, 1, candidates_);
    token = candidates_.front().id;
  } else {
    gather(logits);
    if (options_.top_p < 1) keep_top_p();
    std::erase_if(candidates_, [&](const ScoredToken& candidate) {
      return candidate.score < options_.min_p || candidate.score == 0;
    });
    token = draw();
  }
  note(token);
  ++times_in_reply_[token];
  ++position_;
  return token;
}

void Sampler::note(TokenId token) {
  if (!is_seen_[token]) seen_.push_back(token);
  is_seen_[token] = true;
}

void Sampler::penalize(std::span<float> logits) const {
  for (const TokenId token : seen_) {
    float logit = logits[token];
    if (logit == kRuledOut) continue;
    logit = logit > 0 ? logit / options_.repetition_penalty : logit * options_.repetition_penalty;
    if (const std::int32_t times = times_in_reply_[token]; times > 0) {
      logit -= static_cast<float>(times) * options_.frequency_penalty + options_.presence_penalty;
    }
    logits[token] = std::clamp(logit, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max());
  }
}

void Sampler::gather(std::span<const float> logits) {
  if (options_.top_k > 0 && options_.top_k < std::ssize(logits)) {
    find_best(logits, options_.top_k, candidates_);
    std::sort(candidates_.begin(), candidates_.end(), [](const auto& a, const auto& b) { return a.id < b.id; });
  } else {
    candidates_.resize(logits.size());
    for (TokenId id = 0; id < std::ssize(logits); ++id) candidates_[id] = {id, logits[id]};
  }
  float highest = candidates_.front().score;
  for (const ScoredToken& candidate : candidates_) highest = std::max(highest, candidate.score);
  for (ScoredToken& candidate : candidates_) {
    candidate.score = std::exp((candidate.score - highest) / options_.temperature);
  }
}

void Sampler::keep_top_p() {
  const double total = total_score(candidates_);
  // The tokens below this hold less than the share that goes, even all together. They are nearly all of a vocabulary.
  const double negligible = std::min(1.0, (1.0 - options_.top_p) * total / static_cast<double>(candidates_.size()));
  std::erase_if(candidates_, [&](const ScoredToken& candidate) { return candidate.score < negligible; });

  scratch_ = candidates_;
  const ScoredToken last = last_needed(scratch_, options_.top_p * total);
  std::erase_if(candidates_, [&](const ScoredToken& candidate) { return is_better(last, candidate); });
}

TokenId Sampler::draw() const {
  const double target = random_draw(options_.seed, options_.choice, position_) * total_score(candidates_);
  double sum = 0;
  for (const ScoredToken& candidate : candidates_) {
    sum += candidate.score;
    if (sum > target) return candidate.id;
  }
  return candidates_.back().id;
}

}  // namespace treadle
