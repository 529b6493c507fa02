#include "cli/load/statistics.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace treadle::cli::load {
namespace {

std::optional<Distribution> distribution(std::vector<double> samples) {
  if (samples.empty()) return std::nullopt;
  std::ranges::sort(samples);
  const auto percentile = [&](double share) {
    const double rank = share * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<std::size_t>(rank);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], rank - std::floor(rank));
  };
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
  return Distribution{mean, percentile(0.5), percentile(0.9), percentile(0.99), samples.back()};
}

/// One for each token after the first, in no order.
std::vector<double> token_gaps(const Outcome& outcome) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < outcome.arrivals.size(); ++i)
    gaps.push_back(outcome.arrivals[i] - outcome.arrivals[i - 1]);
  // Where tokens outnumber chunks, the rest had no wait. Where chunks outnumber tokens, the closest held one token.
  std::ranges::sort(gaps, std::greater());
  gaps.resize(outcome.generated_tokens - 1, 0.0);
  return gaps;
}

}  // namespace

Summary summarize(std::span<const Outcome> outcomes) {
  Summary summary;
  std::vector<double> first_tokens, gaps, requests;
  for (const Outcome& outcome : outcomes) {
    summary.seconds = std::max(summary.seconds, outcome.ended);
    if (!outcome.finished()) {
      ++summary.failed;
      ++summary.failures[outcome.error];
      continue;
    }
    ++summary.finished;
    summary.prompt_tokens += outcome.prompt_tokens;
    summary.generated_tokens += outcome.generated_tokens;
    if (outcome.cached_tokens) summary.cached_tokens = summary.cached_tokens.value_or(0) + *outcome.cached_tokens;
    first_tokens.push_back(outcome.first_token_seconds());
    requests.push_back(outcome.ended - outcome.sent);
    for (const double gap : token_gaps(outcome)) gaps.push_back(gap);
  }
  summary.first_token = distribution(std::move(first_tokens));
  summary.token_gap = distribution(std::move(gaps));
  summary.request = distribution(std::move(requests));
  return summary;
}

std::vector<double> token_rates(std::span<const Outcome> outcomes, double seconds, std::int64_t count) {
  const double width = seconds / static_cast<double>(count);
  std::vector<double> rates(count);
  for (const Outcome& outcome : outcomes) {
    if (!outcome.finished()) continue;
    const double tokens = static_cast<double>(outcome.generated_tokens) / static_cast<double>(outcome.arrivals.size());
    for (const double time : outcome.arrivals) {
      rates[std::min(static_cast<std::int64_t>(time / width), count - 1)] += tokens / width;
    }
  }
  return rates;
}

}  // namespace treadle::cli::load
