#include "cli/load/outcome.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "io/json.h"

namespace treadle::cli::load {
namespace {

constexpr long kOk = 200;
constexpr std::size_t kMostEventBytes = 16 << 20;

/// The message of an error in OpenAI's shape, or else the text itself.
std::string message_in(std::string_view body) {
  try {
    return printable(JsonValue::parse(body, "").at("error").get<std::string>("message"));
  } catch (const Error&) {
    return printable(body);
  }
}

/// A chat's first chunk may hold only the role, and come long before a token.
bool carries_tokens(const JsonValue& choice) {
  const JsonValue holder = choice.child("delta").value_or(choice);
  const auto has_text = [&](const char* key) { return !holder.get_or<std::string>(key, "").empty(); };
  return holder.contains("tool_calls") ||
         std::ranges::any_of(std::array{"text", "content", "reasoning_content", "reasoning"}, has_text);
}

std::int64_t count_in(const JsonValue& value) {
  const auto count = value.as<int>();
  if (count < 0) value.fail_expecting("a count");
  return count;
}

}  // namespace

bool OutcomeReader::read(long status, std::string_view piece, double now) {
  try {
    if (unread_.size() + event_.size() > kMostEventBytes) fail<LimitError>("an event is longer than 16 MiB");
    for (std::size_t end = 0; status == kOk && (end = piece.find('\n')) != std::string_view::npos;) {
      read_line(std::exchange(unread_, "").append(piece.substr(0, end)), now);
      piece.remove_prefix(end + 1);
    }
    unread_ += piece;
  } catch (const std::exception& error) {
    outcome_.error = printable(error.what(), 300);
  }
  return outcome_.finished();
}

void OutcomeReader::read_line(std::string_view line, double now) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.starts_with("data:")) {
    event_ += event_.empty() ? "" : "\n";
    event_ += line.substr(line.starts_with("data: ") ? 6 : 5);
  } else if (line.empty() && !event_.empty()) {
    read_event(now);
    event_.clear();
  }
}

void OutcomeReader::read_event(double now) {
  if (event_ == "[DONE]") {
    is_done_ = true;
    return;
  }
  const JsonValue chunk = JsonValue::parse(event_, "an event");
  if (chunk.contains("error")) fail<NetworkError>("the stream ended in an error: {}", message_in(event_));
  if (const std::optional<JsonValue> choices = chunk.child("choices")) {
    for (const JsonValue& choice : choices->elements()) {
      if (carries_tokens(choice)) outcome_.arrivals.push_back(now);
      if (choice.contains("finish_reason")) finished_at_ = now;
    }
  }
  if (const std::optional<JsonValue> usage = chunk.child("usage")) {
    has_usage_ = true;
    outcome_.prompt_tokens = count_in(usage->at("prompt_tokens"));
    outcome_.generated_tokens = count_in(usage->at("completion_tokens"));
    const std::optional<JsonValue> details = usage->child("prompt_tokens_details");
    if (details && details->contains("cached_tokens")) outcome_.cached_tokens = count_in(details->at("cached_tokens"));
  }
}

std::string OutcomeReader::find_fault(long status, std::string_view transport_error) const {
  if (!transport_error.empty()) return printable(transport_error);
  if (status != kOk) return fmt::format("status {}: {}", status, message_in(unread_));
  if (!finished_at_) return "the answer ended with no event that has a finish_reason";
  if (!is_done_) return "the stream ended without [DONE]";
  if (!has_usage_) return "the stream had no usage, so its tokens cannot be counted";
  if (outcome_.generated_tokens == 0) return "no token was generated";
  if (outcome_.generated_tokens > outcome_.max_tokens) return "more tokens were generated than max_tokens allows";
  return "";
}

Outcome OutcomeReader::end(long status, std::string_view transport_error, double now) {
  outcome_.ended = now;
  if (outcome_.finished()) outcome_.error = find_fault(status, transport_error);
  // Tokens with no text, such as the one that ends a reply, show only in the chunk that finishes it.
  std::vector<double>& arrivals = outcome_.arrivals;
  if (outcome_.finished() && std::ssize(arrivals) < outcome_.generated_tokens &&
      (arrivals.empty() || arrivals.back() < *finished_at_)) {
    arrivals.push_back(*finished_at_);
  }
  return std::move(outcome_);
}

}  // namespace treadle::cli::load
