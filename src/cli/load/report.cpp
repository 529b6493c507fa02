#include "cli/load/report.h"

#include "cli/output.h"

namespace treadle::cli::load {
namespace {

std::string text_row(std::string_view name, const std::optional<Distribution>& times) {
  if (!times) return "";
  std::string row = fmt::format("{:<14}", name);
  for (const double seconds : {times->mean, times->p50, times->p90, times->p99, times->max}) {
    row += fmt::format(" {:9.1f}", seconds * 1000);
  }
  return row + '\n';
}

std::string to_json(const std::optional<Distribution>& times) {
  if (!times) return "null";
  return fmt::format(R"({{"mean": {}, "p50": {}, "p90": {}, "p99": {}, "max": {}}})", times->mean, times->p50,
                     times->p90, times->p99, times->max);
}

std::string to_json(const std::optional<std::int64_t>& count) { return count ? std::to_string(*count) : "null"; }

std::string record(const Outcome& outcome) {
  const std::string rest =
      outcome.finished()
          ? fmt::format(R"("prompt_tokens": {}, "cached_tokens": {}, "generated_tokens": {}, "arrivals": {})",
                        outcome.prompt_tokens, to_json(outcome.cached_tokens), outcome.generated_tokens,
                        json_array(outcome.arrivals, [](double time) { return fmt::format("{}", time); }))
          : R"("error": )" + json_string(outcome.error);
  return fmt::format(R"({{"sent": {}, "ended": {}, "max_tokens": {}, {}}})", outcome.sent, outcome.ended,
                     outcome.max_tokens, rest);
}

}  // namespace

std::string text_report(const Summary& summary, std::uint64_t seed) {
  std::string text = fmt::format("Requests       {} finished and {} failed in {:.2f} s, with seed {}\n",
                                 summary.finished, summary.failed, summary.seconds, seed);
  for (const auto& [reason, count] : summary.failures) text += fmt::format("  {} failed: {}\n", count, reason);
  if (summary.finished == 0) return text;

  text += fmt::format("Tokens         {} generated; {} in prompts, of which {} cached\n", summary.generated_tokens,
                      summary.prompt_tokens,
                      summary.cached_tokens ? std::to_string(*summary.cached_tokens) : "an unknown number");
  text += fmt::format("Per second     {:.1f} generated tokens, {:.1f} prompt tokens, {:.2f} requests\n\n",
                      summary.per_second(summary.generated_tokens), summary.per_second(summary.prompt_tokens),
                      summary.per_second(summary.finished));
  text += "Milliseconds        mean       p50       p90       p99       max\n";
  return text + text_row("First token", summary.first_token) + text_row("Token gap", summary.token_gap) +
         text_row("Request", summary.request);
}

std::string json_report(const Summary& summary, std::uint64_t seed, std::span<const Outcome> outcomes) {
  return fmt::format(
      R"({{"seed": {}, "finished": {}, "failed": {}, "seconds": {},
 "prompt_tokens": {}, "cached_tokens": {}, "generated_tokens": {},
 "generated_tokens_per_second": {}, "prompt_tokens_per_second": {}, "requests_per_second": {},
 "first_token_seconds": {},
 "token_gap_seconds": {},
 "request_seconds": {},
 "requests": {}}}
)",
      seed, summary.finished, summary.failed, summary.seconds, summary.prompt_tokens, to_json(summary.cached_tokens),
      summary.generated_tokens, summary.per_second(summary.generated_tokens), summary.per_second(summary.prompt_tokens),
      summary.per_second(summary.finished), to_json(summary.first_token), to_json(summary.token_gap),
      to_json(summary.request), json_array(outcomes, [](const Outcome& outcome) { return "\n  " + record(outcome); }));
}

}  // namespace treadle::cli::load
