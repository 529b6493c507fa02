// /v1/chat/completions and /apply-template.

#include <fmt/core.h>

#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "base/fail.h"
#include "server/completions/answer.h"
#include "server/completions/handlers.h"
#include "server/completions/prompts.h"
#include "text/api_chat.h"
#include "text/stream/reply_parser.h"

namespace treadle::server {
namespace {

ApiChat read_chat(const JsonValue& body, const ServedModel& model) {
  if (!model.chat_template) {
    fail<UnsupportedError>("the model '{}' has no chat template: use /v1/completions, or serve it with one",
                           model.name());
  }
  return {body, *model.chat_template, model.chat_defaults};
}

std::string call_members(const ToolCall& call) {
  return fmt::format(R"("id":{},"type":"function","function":{{"name":{},"arguments":{}}})", json_text(call.id),
                     json_text(call.name), json_text(call.arguments));
}

class ChatAnswer final : public OpenAiAnswer {
 public:
  ChatAnswer(const ServedModel& model, CompletionOptions options, Responder client,
             std::shared_ptr<const ReplyPlan> plan)
      : OpenAiAnswer(model, std::move(options), std::move(client),
                     {"chatcmpl-", "chat.completion", "chat.completion.chunk"}),
        plan_(std::move(plan)) {}

 private:
  /// The official clients need to meet the choices in order.
  void open_stream() override {
    for (std::int64_t choice = 0; choice < options().choices; ++choice) {
      send_delta(choice, R"("role":"assistant","content":"")", "null");
    }
  }

  void stream(std::size_t choice, const BatchEvent& event) override {
    const ReplyDelta delta = parse(choice, event);
    // The tokens go with the first chunk that the event makes, or in one of their own while their text is held back.
    std::string scores = written_tokens(event).empty() ? "null" : logprobs(event);
    const auto send_part = [&](const std::string& members) {
      send_delta(choice, members, std::exchange(scores, "null"));
    };
    if (!delta.reasoning.empty()) send_part(R"("reasoning_content":)" + json_text(delta.reasoning));
    if (!delta.content.empty()) send_part(R"("content":)" + json_text(delta.content));
    for (const ToolCall& call : delta.calls) {
      send_part(fmt::format(R"("tool_calls":[{{"index":{},{}}}])", call.index, call_members(call)));
    }
    if (scores != "null") send_part("");
    if (event.finish) send_delta(choice, "", "null", finish_reason(choice, *event.finish));
  }

  std::string whole_choice(std::size_t choice, const BatchEvent& event) override {
    const ReplyDelta reply = parse(choice, event);
    const bool only_calls = reply.content.empty() && !reply.calls.empty();
    std::string members = R"("content":)" + (only_calls ? "null" : json_text(reply.content));
    if (!reply.reasoning.empty()) members += R"(,"reasoning_content":)" + json_text(reply.reasoning);
    if (!reply.calls.empty()) {
      members += R"(,"tool_calls":)" +
                 json_list(reply.calls, [](const ToolCall& call) { return '{' + call_members(call) + '}'; });
    }
    return fmt::format(R"({{"index":{},"message":{{"role":"assistant",{},"refusal":null}},"logprobs":{},)"
                       R"("finish_reason":{}}})",
                       choice, members, logprobs(event), finish_reason(choice, *event.finish));
  }

  ReplyDelta parse(std::size_t choice, const BatchEvent& event) {
    ReplyParser& parser = parsers_.try_emplace(choice, plan_, id_seed_ + choice).first->second;
    ReplyDelta delta = parser.push(event.text);
    if (event.finish) delta.append(parser.finish());
    return delta;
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

  std::string finish_reason(std::size_t choice, const Finish& finish) const {
    const bool has_called = finish.reason == FinishReason::stop && parsers_.at(choice).has_calls();
    return json_text(has_called ? "tool_calls" : name_of(finish.reason));
  }

  std::shared_ptr<const ReplyPlan> plan_;
  std::uint64_t id_seed_ = std::uint64_t{std::random_device()()} << 32U | std::random_device()();
  std::map<std::size_t, ReplyParser> parsers_;
};

}  // namespace

void complete_chat(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client) {
  CompletionOptions options(body, model, Dialect::chat);
  const ApiChat chat = read_chat(body, model);
  const std::shared_ptr<const ReplyPlan> plan = chat.plan(options.grammar);
  for (const TokenId token : plan->kept_special(model.tokenizer)) options.generation.kept_special.push_back(token);
  options.grammar = plan->grammar();

  std::vector<TokenId> prompt = chat.tokens(model.tokenizer, model.parse_special && body.get_or("parse_special", true));
  check_length(body.at("messages"), prompt, model);
  Answer::start(std::make_shared<ChatAnswer>(model, std::move(options), client, plan), service, {std::move(prompt)});
}

void apply_template(Service& /*service*/, const ServedModel& model, const JsonValue& body, const Responder& client) {
  refuse_unsupported_fields(body, Dialect::chat);
  client.send_json(fmt::format(R"({{"prompt":{}}})", json_text(read_chat(body, model).text())));
}

}  // namespace treadle::server
