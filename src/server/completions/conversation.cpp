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

constexpr std::int64_t kMaxTools = 512;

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

MarkedText render(const ServedModel& model, Json variables) {
  try {
    return render_conversation(*model.chat_template, std::move(variables), model.chat_defaults);
  } catch (const ValueError& error) {
    fail<ValueError>("request: {}", error.what());
  }
}

}  // namespace

Conversation::Conversation(const JsonValue& body, const ServedModel& model) {
  const ToolChoice choice = read_tool_choice(body);
  shows_tools = !choice.shown.empty();
  if (!model.chat_template) {
    fail<UnsupportedError>("the model '{}' has no chat template: use /v1/completions, or serve it with one",
                           model.name());
  }
  const std::string source = template_source(*model.chat_template, body, shows_tools);

  Json variables = read_template_variables(body);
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

  Json messages = read_messages(body, source);
  const bool continues = body.get_or("continue_final_message", false);
  if (continues) reply.continued = messages.back()["content"].get<std::string>();

  if (const auto effort = body.child("reasoning_effort")) set_effort(*effort, source, variables);
  variables["continue_final_message"] = continues;
  variables["add_generation_prompt"] = body.get_or("add_generation_prompt", !continues);
  variables["messages"] = std::move(messages);
  prompt = render(model, std::move(variables));
}

}  // namespace treadle::server
