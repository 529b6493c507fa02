#pragma once

// What a load test sends, and when.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"
#include "conformance/random.h"

namespace treadle::cli::load {

struct WorkloadOptions {
  std::int64_t requests = 0;
  std::uint64_t seed = 0;
  /// Taken in turn. With none, prompts are made up: of ids, or of words for a chat.
  std::vector<std::string> prompts;
  Range<std::int64_t> prompt_tokens{128, 512};
  Range<std::int64_t> token_ids{100, 999};
  Range<std::int64_t> output_tokens{64, 128};
  /// The mean number of arrivals a second. With none, every request is due at once.
  std::optional<float> rate;
  bool chat = false;
  bool allow_eos = false;
  std::optional<std::string> model;
  /// From extra_fields().
  std::string extra;
};

/// The members of a JSON object, to add to each request. Throws an Error for one that the workload sets itself.
std::string extra_fields(const std::string& object);

struct Job {
  std::string body;
  std::int64_t max_tokens = 0;
  double due = 0;  ///< Seconds from the start.
};

/// The same options give the same jobs, on any machine. The rate changes only when they are due.
class Workload {
 public:
  explicit Workload(WorkloadOptions options);

  std::int64_t size() const { return options_.requests; }
  /// The route that takes the jobs.
  std::string_view path() const { return options_.chat ? "/v1/chat/completions" : "/v1/completions"; }

  /// Nothing after the last.
  std::optional<Job> next();

 private:
  std::int64_t draw(Range<std::int64_t> range) { return content_.integer(range.least, range.most); }
  std::string next_prompt();

  WorkloadOptions options_;
  conformance::Random content_;
  conformance::Random arrivals_;
  std::int64_t made_ = 0;
  double due_ = 0;
};

}  // namespace treadle::cli::load
