#include "server/completions/answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <random>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle::server {
namespace {

/// Each prompt has a copy of the biases, and each reply one of the stop strings.
constexpr std::int64_t kMaxBiasCopies = 1 << 20;
constexpr std::int64_t kMaxStopCopyBytes = 1 << 20;
/// The most log-probabilities in an echo, or in an answer that is not streamed. Each takes about 150 bytes until it is
/// sent.
constexpr std::int64_t kMaxKeptScores = 1 << 21;

/// `amount` for each of `count`, or 0 if there are none.
double each(double amount, double count) { return count > 0 ? amount / count : 0; }

std::string token_members(const ReportedToken& token, bool with_id) {
  return fmt::format(R"({}"token":{},"logprob":{},"bytes":{})", with_id ? fmt::format(R"("id":{},)", token.id) : "",
                     json_text(token.bytes), json_number(token.logprob),
                     json_list(token.bytes, [](unsigned char byte) { return std::to_string(byte); }));
}

/// A short request must not multiply into a large one.
void check_repeats(const GenerationRequest& shared, const std::vector<std::vector<TokenId>>& prompts,
                   std::int64_t choices) {
  const std::int64_t count = std::ssize(prompts) * choices;
  if (count > kMaxInputs) fail<LimitError>("request: prompts times n is {}, but the limit is {}", count, kMaxInputs);
  if (std::ssize(prompts) * std::ssize(shared.sampling.logit_bias) > kMaxBiasCopies) {
    fail<LimitError>("request: prompts times the tokens of logit_bias is more than the limit of {}", kMaxBiasCopies);
  }
  std::int64_t stop_bytes = 0;
  for (const std::string& stop : shared.stops) stop_bytes += std::ssize(stop);
  if (count * stop_bytes > kMaxStopCopyBytes) {
    fail<LimitError>("request: prompts times n times the bytes of stop is more than the limit of {}",
                     kMaxStopCopyBytes);
  }
  std::int64_t tokens = 0;
  for (const std::vector<TokenId>& prompt : prompts) tokens += std::ssize(prompt);
  if (shared.score_prompt && tokens * choices * (1 + shared.logprobs) > kMaxKeptScores) {
    fail<LimitError>("request: the echo would have more than {} log-probabilities", kMaxKeptScores);
  }
}

}  // namespace

Answer::Answer(const ServedModel& model, CompletionOptions options, Responder client)
    : model_(model), options_(std::move(options)), client_(std::move(client)) {}

void Answer::start(const std::shared_ptr<Answer>& answer, Service& service, std::vector<std::vector<TokenId>> prompts) {
  const CompletionOptions& options = answer->options_;
  GenerationRequest shared = options.generation;
  const std::int64_t count = std::ssize(prompts) * options.choices;
  check_repeats(shared, prompts, options.choices);
  if (options.grammar) {
    shared.constraint = std::make_shared<Constraint>(*options.grammar, *answer->model_.token_index, shared.end_tokens);
  }

  std::vector<GenerationRequest> requests(prompts.size(), shared);
  answer->progress_.resize(count);
  answer->kept_.resize(options.stream ? 0 : count);
  for (std::int64_t choice = 0; choice < count; ++choice) {
    answer->progress_[choice].prompt_tokens = std::ssize(prompts[choice / options.choices]);
  }
  for (std::size_t prompt = 0; prompt < prompts.size(); ++prompt) requests[prompt].prompt = std::move(prompts[prompt]);
  service.generate(answer->model_, std::move(requests), options.choices, answer->client_,
                   [answer](std::size_t prompt, const BatchEvent& event) {
                     answer->take(prompt, event);
                     return answer->client_.connected();
                   });
}

void Answer::take(std::size_t prompt, const BatchEvent& event) {
  const Clock::time_point now = Clock::now();
  const std::size_t first = prompt * options_.choices;
  if (event.started) {
    for (Progress& progress : std::span(progress_).subspan(first, options_.choices)) progress.start = now;
    return;
  }

  const std::size_t choice = first + event.choice;
  Progress& progress = progress_[choice];
  if (progress.generated_tokens == 0) progress.first_token = now;
  progress.last_token = now;
  progress.generated_tokens += std::ssize(event.tokens);
  if (event.finish) {
    progress.cached_tokens = event.finish->cached_tokens;
    ++finished_;
  }

  const bool is_complete = finished_ == progress_.size();
  if (!options_.stream) {
    keep(choice, event);
    if (is_complete) client_.send_json(whole(kept_));
    return;
  }
  if (!std::exchange(is_open_, true)) open_stream();
  stream(choice, event);
  if (!is_complete) return;
  close_stream();
  client_.finish();
}

void Answer::keep(std::size_t choice, const BatchEvent& event) {
  if (options_.generation.score_reply) {
    const std::int64_t tokens = std::ssize(event.tokens) + (event.prompt ? std::ssize(*event.prompt) : 0);
    kept_scores_ += tokens * (1 + options_.generation.logprobs);
    if (kept_scores_ > kMaxKeptScores) {
      fail<LimitError>("the answer has more than {} log-probabilities: ask for fewer, or stream it", kMaxKeptScores);
    }
  }
  BatchEvent& all = kept_[choice];
  if (event.prompt) all.prompt = event.prompt;
  all.tokens.insert(all.tokens.end(), event.tokens.begin(), event.tokens.end());
  all.text += event.text;
  all.finish = event.finish;
}

std::span<const TokenReport> Answer::written_tokens(const BatchEvent& event) const {
  const bool has_end = event.finish && !event.tokens.empty() &&
                       std::ranges::count(options_.generation.end_tokens, event.tokens.back().token.id) > 0;
  return std::span(event.tokens).first(event.tokens.size() - (has_end ? 1 : 0));
}

std::string Answer::usage() const {
  Progress total;
  for (std::size_t choice = 0; choice < progress_.size(); ++choice) {
    total.generated_tokens += progress_[choice].generated_tokens;
    if (choice % options_.choices != 0) continue;
    total.prompt_tokens += progress_[choice].prompt_tokens;
    total.cached_tokens += progress_[choice].cached_tokens;
  }
  return fmt::format(R"({{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                     R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
                     total.prompt_tokens, total.generated_tokens, total.prompt_tokens + total.generated_tokens,
                     total.cached_tokens);
}

std::string Answer::timings(std::size_t choice) const {
  const auto phase = [](std::string_view name, std::int64_t tokens, std::int64_t timed_tokens, Clock::duration time) {
    const double milliseconds = std::chrono::duration<double, std::milli>(time).count();
    const auto timed = static_cast<double>(timed_tokens);
    return fmt::format(R"("{0}_n":{1},"{0}_ms":{2:.3f},"{0}_per_token_ms":{3:.3f},"{0}_per_second":{4:.3f})", name,
                       tokens, milliseconds, each(milliseconds, timed), each(1000 * timed, milliseconds));
  };
  const Progress& progress = progress_[choice];
  const std::int64_t read = progress.prompt_tokens - progress.cached_tokens;
  // The first token comes of reading the prompt.
  return fmt::format(
      R"({{"cache_n":{},{},{}}})", progress.cached_tokens,
      phase("prompt", read, read, progress.first_token - progress.start),
      phase("predicted", progress.generated_tokens, std::max<std::int64_t>(progress.generated_tokens - 1, 0),
            progress.last_token - progress.first_token));
}

OpenAiAnswer::OpenAiAnswer(const ServedModel& model, CompletionOptions options, Responder client, const Names& names)
    : Answer(model, std::move(options), std::move(client)),
      names_(names),
      id_(std::string(names.id_prefix) + random_id(24)) {}

void OpenAiAnswer::send_chunk(std::size_t choice, std::string_view entry, bool finishes) const {
  std::string more = options().stream_usage ? R"(,"usage":null)" : "";
  if (finishes) more += R"(,"timings":)" + timings(choice);
  send(envelope(names_.chunk_object, entry, more));
}

void OpenAiAnswer::close_stream() {
  if (options().stream_usage) send(envelope(names_.chunk_object, "", R"(,"usage":)" + usage()));
  send("[DONE]");
}

std::string OpenAiAnswer::whole(std::span<const BatchEvent> choices) {
  std::string entries;
  for (std::size_t choice = 0; choice < choices.size(); ++choice) {
    entries += (choice > 0 ? "," : "") + whole_choice(choice, choices[choice]);
  }
  return envelope(names_.whole_object, entries, fmt::format(R"(,"usage":{},"timings":{})", usage(), timings(0)));
}

std::string OpenAiAnswer::envelope(std::string_view object, std::string_view choices, std::string_view more) const {
  return fmt::format(R"({{"id":"{}","object":"{}","created":{},"model":{},"choices":[{}]{}}})", id_, object, created_,
                     json_text(model().name()), choices, more);
}

std::string random_id(std::size_t length) {
  constexpr std::string_view characters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seeds{device(), device(), device(), device()};
    return std::mt19937_64(seeds);
  }();
  std::string id(length, ' ');
  for (char& character : id) character = characters[generator() % characters.size()];
  return id;
}

std::string_view name_of(FinishReason reason) { return reason == FinishReason::stop ? "stop" : "length"; }

std::string json_text(std::string_view bytes) {
  std::string rest(bytes);
  std::string text = utf8::take_finished(rest);
  if (!rest.empty()) text += utf8::kReplacement;
  return *json_string(text);
}

std::string json_number(float number) {
  // The difference of two finite logits can overflow, and JSON has no infinity.
  return fmt::format("{}", static_cast<double>(std::max(number, std::numeric_limits<float>::lowest())));
}

std::string json_logprobs(std::span<const TokenReport> tokens, bool with_ids) {
  const auto rival = [&](const ReportedToken& token) { return '{' + token_members(token, with_ids) + '}'; };
  return json_list(tokens, [&](const TokenReport& report) {
    return fmt::format(R"({{{},"top_logprobs":{}}})", token_members(report.token, with_ids),
                       json_list(report.likeliest, rival));
  });
}

}  // namespace treadle::server
