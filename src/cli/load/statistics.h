#pragma once

// The figures of a load test. Requests that failed are counted, and enter nothing else but the duration.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/load/outcome.h"

namespace treadle::cli::load {

/// In seconds. A percentile that falls between two samples is interpolated.
struct Distribution {
  double mean, p50, p90, p99, max;
};

struct Summary {
  std::int64_t finished = 0;
  std::int64_t failed = 0;
  /// How many failed for each reason.
  std::map<std::string, std::int64_t> failures;
  /// From the start to the end of the last request.
  double seconds = 0;
  std::int64_t prompt_tokens = 0;
  std::int64_t generated_tokens = 0;
  /// Nothing if the server never said.
  std::optional<std::int64_t> cached_tokens;
  /// Each is nothing if it has no sample. Tokens that came in one chunk have gaps of zero between them.
  std::optional<Distribution> first_token, token_gap, request;

  double per_second(std::int64_t count) const { return static_cast<double>(count) / seconds; }
};

Summary summarize(std::span<const Outcome> outcomes);

/// Generated tokens per second in each of `count` equal parts of the test. A stream does not say which of its chunks
/// held more than one token, so they share its tokens equally.
std::vector<double> token_rates(std::span<const Outcome> outcomes, double seconds, std::int64_t count);

}  // namespace treadle::cli::load
