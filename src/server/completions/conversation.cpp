#include "server/completions/conversation.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/files.h"
#include "server/completions/fields.h"

namespace treadle::server {
namespace {

constexpr std::int64_t kMaxListItems = 1 << 16;
constexpr std::int64_t kMaxTools = 512;
constexpr std::int64_t kMaxMembers = 256;

constexpr std::string_view kRoles[] = {"system", "developer", "user", "assistant", "tool"};

/// The variables that come from the request's own fields. Those that end in "_token" come from the model.
constexpr std::string_view kReservedVariables[] = {"messages", "tools", "chat_template", "add_generation_prompt",
                                                   "continue_final_message"};

bool mentions(std::string_view source, std::string_view word) { return source.find(word) != std::string_view::npos; }

/// The `function` of a tool, of a call or of a choice of tool.
JsonValue function_of(const JsonValue& item) {
  check_size(item, kMaxMembers);
  if (item.get_or<std::string>("type", "function") != "function") refuse(item.at("type"), R"(must be "function")");
  JsonValue function = item.at("function");
  check_size(function, kMaxMembers);
  return function;
}

std::string tool_name(const JsonValue& tool) { return function_of(tool).get<std::string>("name"); }

/// The tool that `reference` names.
const JsonValue& find_tool(const std::vector<JsonValue>& tools, const JsonValue& reference) {
  const auto found = std::ranges::find(tools, tool_name(reference), tool_name);
  if (found == tools.end())
    refuse(reference, fmt::format("names '{}', which is not in tools", printable(tool_name(reference))));
  return *found;
}

struct ToolChoice {
  /// Those that the model is told of.
  std::vector<JsonValue> shown;
  std::optional<JsonValue> named;
  bool must_call = false;
};

ToolChoice read_tool_choice(const JsonValue& body) {
  ToolChoice choice;
  if (const auto tools = body.child("tools")) choice.shown = elements_up_to(*tools, kMaxTools);
  std::optional<JsonValue> mode = body.child("tool_choice");
  if (!mode) return choice;

  if (mode->is_object() && mode->find<std::string>("type") == "allowed_tools") {
    const JsonValue allowed = mode->at("allowed_tools");
    const std::vector<JsonValue> all = std::exchange(choice.shown, {});
    for (const JsonValue& reference : elements_up_to(allowed.at("tools"), std::ssize(all))) {
      const JsonValue tool = find_tool(all, reference);
      const auto is_same = [&](const JsonValue& other) { return &other.json() == &tool.json(); };
      if (std::ranges::none_of(choice.shown, is_same)) choice.shown.push_back(tool);
    }
    mode = allowed.at("mode");
  } else if (mode->is_object()) {
    choice.named = find_tool(choice.shown, *mode);
    choice.must_call = true;
    return choice;
  }
  const std::string word = mode->is_string() ? mode->as<std::string>() : "";
  if (word != "none" && word != "auto" && word != "required") {
    refuse(*mode, R"(must be "none", "auto", "required" or an object that names a function)");
  }
  // A model that knew of the tools would call them.
  if (word == "none") choice.shown.clear();
  choice.must_call = word == "required";
  if (choice.must_call && choice.shown.empty()) refuse(*mode, "requires a call, but there are no tools");
  return choice;
}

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

Json read_variables(const JsonValue& body) {
  const std::optional<JsonValue> given = body.child("chat_template_kwargs");
  if (!given) return Json::object();
  check_size(*given, kMaxMembers);
  for (const auto& [name, value] : given->members()) {
    if (name.ends_with("_token") || std::ranges::count(kReservedVariables, name) > 0) {
      refuse(value, "is a variable that only the server may set");
    }
  }
  return given->json();
}

void set_effort(const JsonValue& field, std::string_view source, Json& variables) {
  const auto effort = field.as<std::string>();
  if (effort == "none" && mentions(source, "enable_thinking")) {
    variables["enable_thinking"] = false;
  } else if (mentions(source, "reasoning_effort")) {
    variables["reasoning_effort"] = effort;
  } else if (effort != "medium" && (effort != "none" || !ReplyForm::detect(source).reasoning_open.empty())) {
    refuse(field, "has a value that this model's chat template cannot set: leave it out");
  }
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

MarkedText render(const ServedModel& model, Json variables) {
  try {
    return model.chat_template->render(variables, model.chat_defaults);
  } catch (const ValueError& error) {
    // A few templates join a call's arguments to a string, and fail on an object.
    try {
      if (spell_arguments(variables["messages"])) return model.chat_template->render(variables, model.chat_defaults);
    } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch): the first error is the one to tell
    }
    fail<ValueError>("request: messages do not suit the chat template: {}", error.what());
  }
}

/// That of the template which renders the request.
std::string source_of(const ServedModel& model, bool shows_tools) {
  if (!model.chat_template) {
    fail<UnsupportedError>("the model '{}' has no chat template: use /v1/completions, or serve it with one",
                           model.name());
  }
  auto sources = model.chat_template->sources();
  return std::move(sources[shows_tools && sources.contains("tool_use") ? "tool_use" : "default"]);
}

}  // namespace

Conversation::Conversation(const JsonValue& body, const ServedModel& model) {
  const ToolChoice choice = read_tool_choice(body);
  shows_tools = !choice.shown.empty();
  const std::string source = source_of(model, shows_tools);
  if (shows_tools && !mentions(source, "tools")) refuse(body.at("tools"), "would be dropped by the chat template");

  Json variables = read_variables(body);
  for (const JsonValue& tool : choice.shown) {
    const std::string name = tool_name(tool);
    variables["tools"].push_back(tool.json());
    if (choice.named && name != tool_name(*choice.named)) continue;
    const JsonValue function = function_of(tool);
    reply.tools.push_back({name, function.child("parameters")});
    if (function.get_or("strict", false)) strict = function.at("strict");
  }
  reply.must_call = choice.must_call;
  reply.several_calls = body.get_or("parallel_tool_calls", true) && !choice.named;

  Json messages = Json::array();
  for (const JsonValue& message : elements_up_to(body.at("messages"), kMaxListItems)) {
    messages.push_back(read_message(message, source));
  }
  if (messages.empty()) refuse(body.at("messages"), "must hold at least one message");
  const bool continues = body.get_or("continue_final_message", false);
  if (continues) reply.continued = messages.back()["content"].get<std::string>();

  if (const auto effort = body.child("reasoning_effort")) set_effort(*effort, source, variables);
  variables["continue_final_message"] = continues;
  variables["add_generation_prompt"] = body.get_or("add_generation_prompt", !continues);
  variables["messages"] = std::move(messages);
  prompt = render(model, std::move(variables));
}

}  // namespace treadle::server
