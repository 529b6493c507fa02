#include "text/api_messages.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files.h"

namespace treadle {
namespace {

constexpr std::int64_t kMaxListItems = 1 << 16;
constexpr std::int64_t kMaxMembers = 256;

constexpr std::string_view kRoles[] = {"system", "developer", "user", "assistant", "tool"};

/// The variables that come from the request's own fields. Those that end in "_token" come from the model.
constexpr std::string_view kReservedVariables[] = {"messages", "tools", "chat_template", "add_generation_prompt",
                                                   "continue_final_message"};

[[noreturn]] void refuse(const JsonValue& field, std::string_view reason) { throw FieldError(field, reason); }

/// Parts are joined by line breaks, as every template takes a string and few take a list.
std::string read_content(const JsonValue& content) {
  if (content.is_string()) return content.as<std::string>();
  if (!content.is_array()) content.fail_expecting("a string or an array of parts");
  std::string text;
  const char* separator = "";
  for (const JsonValue& part : elements_up_to(content, kMaxListItems)) {
    const auto type = part.get<std::string>("type");
    if (type != "text" && type != "refusal") {
      refuse(part, fmt::format("has the type '{}', but only text is supported", printable(type)));
    }
    text += std::exchange(separator, "\n") + part.get<std::string>(type);
  }
  return text;
}

/// The API has a call's arguments as JSON text, and templates take an object.
Json read_call(const JsonValue& call) {
  const JsonValue function = function_of(call);
  Json arguments = Json::object();
  if (const std::optional<JsonValue> field = function.child("arguments"); field && field->dump() != R"("")") {
    arguments = field->is_string() ? parse_json(field->as<std::string>(), field->where()) : field->json();
    if (!arguments.is_object()) field->fail_expecting("the text of a JSON object");
  }
  Json converted;
  if (const auto id = call.find<std::string>("id")) converted["id"] = *id;
  converted["type"] = "function";
  converted["function"]["name"] = function.get<std::string>("name");
  converted["function"]["arguments"] = std::move(arguments);
  return converted;
}

Json read_message(const JsonValue& message, std::string_view source) {
  const auto role = message.get<std::string>("role");
  check_size(message, kMaxMembers);
  if (std::ranges::count(kRoles, role) == 0) {
    refuse(message.at("role"), R"(must be "system", "developer", "user", "assistant" or "tool")");
  }
  for (const char* name : {"audio", "function_call"}) {
    if (message.contains(name)) refuse(message.at(name), "is not supported");
  }

  Json converted = message.json();
  if (role == "developer" && !mentions(source, "developer")) converted["role"] = "system";
  std::optional<JsonValue> content = role == "assistant" ? message.child("content") : message.at("content");
  if (!content) content = message.child("refusal");
  converted["content"] = content ? read_content(*content) : "";

  // A template takes even an empty list for a sign of calls, and never sees a null.
  Json& calls = converted["tool_calls"] = nullptr;
  if (const std::optional<JsonValue> field = message.child("tool_calls")) {
    for (const JsonValue& call : elements_up_to(*field, kMaxListItems)) calls.push_back(read_call(call));
    if (!calls.is_null() && !mentions(source, "tool_calls")) refuse(*field, "would be dropped by the chat template");
  }
  return converted;
}

/// Turns the arguments of each call back into text. False if there is no call.
bool spell_arguments(Json& messages) {
  bool has_calls = false;
  for (Json& message : messages) {
    for (Json& call : message["tool_calls"]) {
      Json& arguments = call["function"]["arguments"];
      arguments = arguments.dump();
      has_calls = true;
    }
  }
  return has_calls;
}

}  // namespace

FieldError::FieldError(const JsonValue& field, std::string_view reason)
    : ValueError(fmt::format("{} {}", field.where(), reason)), path_(field.where()) {
  path_.erase(0, field.source().size() + std::string_view(": ").size());
}

void check_size(const JsonValue& container, std::int64_t most) {
  const std::int64_t size = std::ssize(container.json());
  if (size > most) refuse(container, fmt::format("has {} items, but the limit is {}", size, most));
}

std::vector<JsonValue> elements_up_to(const JsonValue& list, std::int64_t most) {
  if (list.is_array()) check_size(list, most);
  return list.elements();
}

JsonValue function_of(const JsonValue& item) {
  check_size(item, kMaxMembers);
  if (item.get_or<std::string>("type", "function") != "function") refuse(item.at("type"), R"(must be "function")");
  JsonValue function = item.at("function");
  check_size(function, kMaxMembers);
  return function;
}

std::string template_source(const ChatTemplate& chat_template, const JsonValue& request, bool shows_tools) {
  auto sources = chat_template.sources();
  std::string source = std::move(sources[shows_tools && sources.contains("tool_use") ? "tool_use" : "default"]);
  if (shows_tools && !mentions(source, "tools")) refuse(request.at("tools"), "would be dropped by the chat template");
  return source;
}

Json read_messages(const JsonValue& request, std::string_view source) {
  Json messages = Json::array();
  for (const JsonValue& message : elements_up_to(request.at("messages"), kMaxListItems)) {
    messages.push_back(read_message(message, source));
  }
  if (messages.empty()) refuse(request.at("messages"), "must hold at least one message");
  return messages;
}

Json read_template_variables(const JsonValue& request) {
  const std::optional<JsonValue> given = request.child("chat_template_kwargs");
  if (!given) return Json::object();
  check_size(*given, kMaxMembers);
  for (const auto& [name, value] : given->members()) {
    if (name.ends_with("_token") || std::ranges::count(kReservedVariables, name) > 0) {
      refuse(value, "is a variable that cannot be set here");
    }
  }
  return given->json();
}

MarkedText render_conversation(const ChatTemplate& chat_template, Json variables, const ChatDefaults& defaults) {
  try {
    return chat_template.render(variables, defaults);
  } catch (const ValueError& error) {
    // A few templates join a call's arguments to a string, and fail on an object.
    try {
      if (spell_arguments(variables["messages"])) return chat_template.render(variables, defaults);
    } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch): the first error is the one to tell
    }
    fail<ValueError>("messages do not suit the chat template: {}", error.what());
  }
}

}  // namespace treadle
