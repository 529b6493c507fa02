// /v1/completions.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/completions/answer.h"
#include "server/completions/handlers.h"
#include "server/completions/prompts.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/utf8.h"

namespace treadle::server {
namespace {

std::size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, utf8::is_continuation);
}

/// Counts the characters of a text as its tokens arrive.
class TextOffset {
 public:
  explicit TextOffset(std::size_t start = 0, bool drops_first_space = false)
      : characters_(start), drops_space_(drops_first_space) {}

  /// The offset of the character in which these bytes begin.
  std::size_t advance(std::string_view bytes) {
    if (!bytes.empty() && std::exchange(drops_space_, false) && bytes.front() == ' ') bytes.remove_prefix(1);
    unfinished_ += bytes;
    return std::exchange(characters_, characters_ + count_characters(utf8::take_finished(unfinished_)));
  }

 private:
  std::size_t characters_;
  bool drops_space_;
  std::string unfinished_;
};

/// The `logprobs` of /v1/completions: four lists, with an item for each token.
class LogprobColumns {
 public:
  /// Nothing predicts the first token of a prompt.
  void add_unscored(std::string_view bytes) { add_row(name(bytes), "null", "null", 0); }

  void add(const TokenReport& report, std::size_t offset) {
    // The chosen token is listed however unlikely it was. Of two that are spelt alike, the likelier is.
    std::vector<std::string_view> listed;
    std::string likeliest;
    const auto list = [&](const ReportedToken& token) {
      if (std::ranges::count(listed, token.bytes) > 0) return;
      likeliest += fmt::format("{}{}:{}", listed.empty() ? "" : ",", name(token.bytes), json_number(token.logprob));
      listed.emplace_back(token.bytes);
    };
    std::ranges::for_each(report.likeliest, list);
    list(report.token);
    add_row(name(report.token.bytes), json_number(report.token.logprob), '{' + likeliest + '}', offset);
  }

  std::string json() const {
    return fmt::format(R"({{"tokens":[{}],"token_logprobs":[{}],"top_logprobs":[{}],"text_offset":[{}]}})", tokens_,
                       logprobs_, likeliest_, offsets_);
  }

 private:
  /// OpenAI spells a token that is not whole characters as in `bytes:\xf0\x9f`.
  static std::string name(std::string_view bytes) {
    if (utf8::valid_length(bytes) == bytes.size()) return json_text(bytes);
    std::string spelling = "bytes:";
    for (const unsigned char byte : bytes) spelling += fmt::format("\\x{:02x}", byte);
    return json_text(spelling);
  }

  void add_row(const std::string& token, const std::string& logprob, const std::string& likeliest, std::size_t offset) {
    const char* comma = tokens_.empty() ? "" : ",";
    tokens_ += comma + token;
    logprobs_ += comma + logprob;
    likeliest_ += comma + likeliest;
    offsets_ += comma + std::to_string(offset);
  }

  std::string tokens_;
  std::string logprobs_;
  std::string likeliest_;
  std::string offsets_;
};

class TextAnswer final : public OpenAiAnswer {
 public:
  /// The prompts are echoed if they have their texts.
  TextAnswer(const ServedModel& model, CompletionOptions options, Responder client, Prompts prompts)
      : OpenAiAnswer(model, std::move(options), std::move(client), {"cmpl-", "text_completion", "text_completion"}),
        prompts_(std::move(prompts)) {}

 private:
  void stream(std::size_t choice, const BatchEvent& event) override {
    send_chunk(choice, whole_choice(choice, event), event.finish.has_value());
  }

  /// A chunk's choice has the same form.
  std::string whole_choice(std::size_t choice, const BatchEvent& event) override {
    std::string text;
    LogprobColumns columns;
    const auto [entry, is_first] = offsets_.try_emplace(choice);
    TextOffset& offset = entry->second;
    if (is_first && !prompts_.texts.empty()) {
      const std::size_t prompt = choice / options().choices;
      text = prompts_.texts[prompt];
      if (options().generation.score_prompt) add_prompt(prompt, event, columns);
    }
    // An encoder-decoder's reply is a text of its own.
    const bool drops_first_space = model().config.decoder_start_token && model().tokenizer.spec().strip_first_space;
    if (is_first) offset = TextOffset(count_characters(text), drops_first_space);

    std::string logprobs = "null";
    if (options().generation.score_reply) {
      for (const TokenReport& report : written_tokens(event)) {
        columns.add(report, offset.advance(is_special(report.token.id) ? "" : report.token.bytes));
      }
      logprobs = columns.json();
    }
    return fmt::format(R"({{"index":{},"text":{},"logprobs":{},"finish_reason":{}}})", choice,
                       json_text(text + event.text), logprobs,
                       event.finish ? json_text(name_of(event.finish->reason)) : "null");
  }

  void add_prompt(std::size_t prompt, const BatchEvent& event, LogprobColumns& columns) const {
    TextOffset offset;
    std::string_view rest = prompts_.texts[prompt];
    const auto advance = [&](TokenId token, std::string_view bytes) {
      // The tokenizer may have added a start token, or a space, that is not in the text.
      if (!rest.starts_with(bytes) && is_special(token)) bytes = {};
      if (!rest.starts_with(bytes) && bytes.starts_with(' ')) bytes.remove_prefix(1);
      const std::string_view covered = rest.substr(0, bytes.size());
      rest.remove_prefix(covered.size());
      return offset.advance(covered);
    };
    const std::string first = model().tokenizer.bytes(prompts_.tokens[prompt].front());
    advance(prompts_.tokens[prompt].front(), first);
    columns.add_unscored(first);
    if (!event.prompt) return;
    for (const TokenReport& report : *event.prompt) columns.add(report, advance(report.token.id, report.token.bytes));
  }

  bool is_special(TokenId token) const {
    return token < model().tokenizer.size() && model().tokenizer.is_special(token);
  }

  Prompts prompts_;
  /// Of each choice that has begun.
  std::map<std::size_t, TextOffset> offsets_;
};

}  // namespace

void complete_text(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client) {
  CompletionOptions options(body, model, Dialect::text);
  const bool echo = body.get_or("echo", false);
  options.generation.score_prompt = echo && options.generation.score_reply;
  const Prompts prompts(body, model, echo ? options.choices : 0);
  Answer::start(std::make_shared<TextAnswer>(model, std::move(options), client, prompts), service, prompts.tokens);
}

}  // namespace treadle::server
