#include "cli/reply.h"

#include <utility>
#include <vector>

#include "cli/output.h"

namespace treadle::cli {

Reply::Reply(Engine& engine, const GenerationRequest& request, const std::optional<Tokenizer>& tokenizer,
             ReplyForm form, bool speculate, SequenceHandle earlier)
    : engine_(engine),
      request_(request),
      has_text_(tokenizer.has_value()),
      form_(form),
      speculate_(speculate),
      generation_(engine.scheduler(), request, tokenizer, std::move(earlier)),
      cached_(generation_.sequence().computed) {}

void Reply::step() {
  if (speculate_) generation_.guess(engine_.limits().chunk);
  const std::span<const LogitRow> rows = engine_.step();
  for (std::int64_t row = 0; row < std::ssize(rows) && generation_.wants(rows[row]); ++row) accept(engine_.logits(row));
}

void Reply::accept(std::span<float> logits) {
  const std::string piece = generation_.accept(logits);
  text_ += piece;
  const bool is_first = generation_.tokens().size() == 1;
  last_token_ = Clock::now();
  if (is_first) first_token_ = last_token_;

  if (form_ == ReplyForm::json) return;
  if (has_text_) {
    write_output(form_ == ReplyForm::escaped ? escape_controls(piece) : piece);
  } else {
    print("{}{}", is_first ? "" : ",", generation_.tokens().back());
  }
}

void Reply::end() const {
  if (form_ != ReplyForm::json) return write_output("\n");
  const std::string logprobs = json_array(generation_.scores().likeliest, [](const std::vector<ScoredToken>& step) {
    return json_array(step, [](const ScoredToken& token) {
      // Widened, so that it has the same value whether it is read back as a float or as a double.
      return fmt::format(R"({{"id": {}, "logprob": {}}})", token.id, static_cast<double>(token.score));
    });
  });
  print(R"({{"text": {}, "prompt_tokens": {}, "tokens": {}, "finish_reason": "{}", "seed": {}, "logprobs": {}, )"
        R"("cached_tokens": {}}})"
        "\n",
        json_string(text_), json_array(request_.prompt), json_array(generation_.tokens()), finish_reason(),
        request_.sampling.seed, logprobs, cached_);
}

bool Reply::filled_context() const {
  return generation_.finish_reason() == FinishReason::length && std::ssize(generation_.tokens()) < request_.max_tokens;
}

void Reply::log_speed(LogLevel level) const {
  const auto rate = [](std::int64_t tokens, Clock::duration time) {
    return static_cast<double>(tokens) / std::chrono::duration<double>(time).count();
  };
  const std::int64_t read = std::ssize(request_.prompt) - cached_;
  const std::int64_t written = std::ssize(generation_.tokens());
  if (written < 2) return;
  log(level, "read {} tokens at {:.1f} a second, wrote {} at {:.1f} a second", read, rate(read, first_token_ - start_),
      written, rate(written - 1, last_token_ - first_token_));
}

std::string_view Reply::finish_reason() const {
  if (!is_finished()) return "interrupted";
  return generation_.finish_reason() == FinishReason::stop ? "stop" : "length";
}

}  // namespace treadle::cli
