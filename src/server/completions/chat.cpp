// /v1/chat/completions and /apply-template.

#include <fmt/core.h>

#include <memory>
#include <string>
#include <utility>

#include "server/completions/answer.h"
#include "server/completions/conversation.h"
#include "server/completions/handlers.h"
#include "server/completions/prompts.h"

namespace treadle::server {
namespace {

class ChatAnswer final : public OpenAiAnswer {
 public:
  ChatAnswer(const ServedModel& model, CompletionOptions options, Responder client)
      : OpenAiAnswer(model, std::move(options), std::move(client),
                     {"chatcmpl-", "chat.completion", "chat.completion.chunk"}) {}

 private:
  /// The official clients need to meet the choices in order.
  void open_stream() override {
    for (std::int64_t choice = 0; choice < options().choices; ++choice) {
      send_delta(choice, R"("role":"assistant","content":"")", "null");
    }
  }

  void stream(std::size_t choice, const BatchEvent& event) override {
    const std::string scores = written_tokens(event).empty() ? "null" : logprobs(event);
    if (!event.text.empty() || scores != "null") send_delta(choice, R"("content":)" + json_text(event.text), scores);
    if (event.finish) send_delta(choice, "", "null", json_text(name_of(event.finish->reason)));
  }

  std::string whole_choice(std::size_t choice, const BatchEvent& event) override {
    return fmt::format(R"({{"index":{},"message":{{"role":"assistant","content":{},"refusal":null}},"logprobs":{},)"
                       R"("finish_reason":"{}"}})",
                       choice, json_text(event.text), logprobs(event), name_of(event.finish->reason));
  }

  void send_delta(std::size_t choice, std::string_view members, std::string_view scores,
                  std::string_view reason = "null") const {
    send_chunk(choice,
               fmt::format(R"({{"index":{},"delta":{{{}}},"logprobs":{},"finish_reason":{}}})", choice, members, scores,
                           reason),
               reason != "null");
  }

  std::string logprobs(const BatchEvent& event) const {
    if (!options().generation.score_reply) return "null";
    return fmt::format(R"({{"content":{},"refusal":null}})", json_logprobs(written_tokens(event), false));
  }
};

}  // namespace

void complete_chat(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client) {
  CompletionOptions options(body, model, Dialect::chat);
  Conversation conversation(body, model);
  if (conversation.shows_tools) refuse(body.at("tools"), "is not supported: leave it out");
  if (options.grammar && body.get_or("continue_final_message", false)) {
    refuse(body.at("continue_final_message"), "cannot go with response_format");
  }

  if (model.parse_special && body.get_or("parse_special", true)) conversation.prompt.user_ranges.clear();
  // A template writes the start token itself, if its model takes one.
  std::vector<TokenId> prompt = model.tokenizer.encode(conversation.prompt, {.add_special = false});
  check_length(body.at("messages"), prompt, model);
  Answer::start(std::make_shared<ChatAnswer>(model, std::move(options), client), service, {std::move(prompt)});
}

void apply_template(Service& /*service*/, const ServedModel& model, const JsonValue& body, const Responder& client) {
  refuse_unsupported_fields(body, Dialect::chat);
  client.send_json(fmt::format(R"({{"prompt":{}}})", json_text(Conversation(body, model).prompt.text)));
}

}  // namespace treadle::server
