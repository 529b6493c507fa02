#pragma once

// What became of one request, as read from its stream of events.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace treadle::cli::load {

/// Times are seconds from the start of the test.
struct Outcome {
  std::int64_t max_tokens = 0;
  double sent = 0;
  double ended = 0;
  /// Why it failed. If this is empty, `arrivals` is not, and the counts are the server's own.
  std::string error;
  /// When each chunk that carried tokens came.
  std::vector<double> arrivals;
  std::int64_t prompt_tokens = 0;
  std::int64_t generated_tokens = 0;
  std::optional<std::int64_t> cached_tokens;

  bool finished() const { return error.empty(); }
  double first_token_seconds() const { return arrivals.front() - sent; }
};

/// Reads the answer to a streamed completion or chat completion.
class OutcomeReader {
 public:
  OutcomeReader(std::int64_t max_tokens, double sent) : outcome_{.max_tokens = max_tokens, .sent = sent} {}

  /// Takes the next piece of the body, cut anywhere. False once the request has failed, and no more is wanted.
  bool read(long status, std::string_view piece, double now);

  /// `transport_error` is empty if the whole answer came.
  Outcome end(long status, std::string_view transport_error, double now);

 private:
  void read_line(std::string_view line, double now);
  void read_event(double now);
  std::string find_fault(long status, std::string_view transport_error) const;

  Outcome outcome_;
  std::string unread_;
  std::string event_;
  std::optional<double> finished_at_;
  bool has_usage_ = false;
  bool is_done_ = false;
};

}  // namespace treadle::cli::load
