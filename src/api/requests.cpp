#include "api/requests.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "text/tokenizer/utf8.h"

namespace treadle::api {
namespace {

constexpr std::string_view kChatFields[] = {"messages",
                                            "tools",
                                            "tool_choice",
                                            "parallel_tool_calls",
                                            "reasoning_effort",
                                            "chat_template_kwargs",
                                            "add_generation_prompt",
                                            "continue_final_message"};

std::string message_json(const engine::Message& message, std::size_t index) {
  const auto quoted = [&](const std::string& text) {
    std::optional<std::string> json = json_string(text);
    if (!json) fail<FormatError>("chat: messages[{}] is not UTF-8", index);
    return *std::move(json);
  };
  std::string json = fmt::format(R"({{"role":{},"content":{})", quoted(message.role), quoted(message.content));
  std::vector<std::string> calls;
  for (const engine::ToolCall& call : message.tool_calls) {
    calls.push_back(fmt::format(R"({{"id":{},"function":{{"name":{},"arguments":{}}}}})",
                                call.id.empty() ? "null" : quoted(call.id), quoted(call.name), quoted(call.arguments)));
  }
  if (!calls.empty()) json += fmt::format(R"(,"tool_calls":[{}])", fmt::join(calls, ","));
  if (!message.tool_call_id.empty()) json += R"(,"tool_call_id":)" + quoted(message.tool_call_id);
  return json + '}';
}

/// The body of a request to the server. Each part is parsed alone first, so that none can spill into another.
JsonValue chat_json(const engine::Chat& chat) {
  const JsonValue more = JsonValue::parse(chat.json.empty() ? "{}" : chat.json, "chat");
  std::vector<std::string> members;
  for (const auto& [name, value] : more.members()) {
    if (std::ranges::count(kChatFields, name) == 0) {
      fail<ValueError>("{} is not one of the fields {}", value.where(), fmt::join(kChatFields, ", "));
    }
    members.push_back(fmt::format(R"("{}":{})", name, value.dump()));
  }
  const auto add = [&](std::string_view name, const std::string& json) {
    if (more.contains(name)) fail<ValueError>("chat: {} are given twice, as a member and in `json`", name);
    members.push_back(fmt::format(R"("{}":{})", name, json));
  };
  if (!chat.tools.empty()) add("tools", JsonValue::parse(chat.tools, "chat: tools").dump());
  if (!chat.messages.empty() || !more.contains("messages")) {
    std::vector<std::string> messages;
    for (const engine::Message& message : chat.messages) messages.push_back(message_json(message, messages.size()));
    add("messages", fmt::format("[{}]", fmt::join(messages, ",")));
  }
  return JsonValue::parse(fmt::format("{{{}}}", fmt::join(members, ",")), "chat");
}

std::optional<Grammar> schema_of(const engine::GenerateOptions& options) {
  if (options.json_schema.empty()) return std::nullopt;
  return Grammar::json_schema(JsonValue::parse(options.json_schema, "json_schema"));
}

GenerationRequest generation_request(LoadedModel& model, std::vector<TokenId> prompt,
                                     const engine::GenerateOptions& options, const std::optional<Grammar>& grammar) {
  const SamplingChoices choices{.temperature = options.temperature,
                                .top_p = options.top_p,
                                .min_p = options.min_p,
                                .repetition_penalty = options.repetition_penalty,
                                .frequency_penalty = options.frequency_penalty,
                                .presence_penalty = options.presence_penalty,
                                .top_k = options.top_k,
                                .seed = options.seed};
  GenerationRequest request{.prompt = std::move(prompt),
                            .sampling = choices.over(model.defaults()),
                            .end_tokens = model.defaults().end_tokens,
                            .stops = options.stops,
                            .logprobs = options.logprobs.value_or(0),
                            .score_reply = options.logprobs.has_value(),
                            .ignore_eos = options.ignore_eos};
  if (options.max_tokens) request.max_tokens = *options.max_tokens;
  for (const std::string& stop : options.stops) {
    if (utf8::valid_length(stop) < stop.size()) fail<FormatError>("the stop \"{}\" is not UTF-8", printable(stop));
  }
  if (!options.stops.empty()) request.kept_special = special_stops(model.tokenizer(), options.stops);
  if (grammar) request.constraint = std::make_shared<Constraint>(*grammar, model.token_index(), request.end_tokens);
  return request;
}

}  // namespace

ApiChat render_chat(const LoadedModel& model, const engine::Chat& chat) {
  return {chat_json(chat), model.chat_template(), chat_defaults(model.tokenizer())};
}

Request prompt_request(LoadedModel& model, std::vector<TokenId> prompt, const engine::GenerateOptions& options) {
  return {generation_request(model, std::move(prompt), options, schema_of(options))};
}

Request chat_request(LoadedModel& model, const engine::Chat& chat, const engine::GenerateOptions& options) {
  const ApiChat rendered = render_chat(model, chat);
  const std::shared_ptr<const ReplyPlan> plan = rendered.plan(schema_of(options));
  GenerationRequest generation =
      generation_request(model, rendered.tokens(model.tokenizer(), chat.parse_special), options, plan->grammar());
  for (const TokenId token : plan->kept_special(model.tokenizer())) generation.kept_special.push_back(token);
  return {std::move(generation), plan};
}

}  // namespace treadle::api
