#include "text/api_chat.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/files.h"
#include "text/api_messages.h"

namespace treadle {
namespace {

constexpr std::int64_t kMaxTools = 512;

[[noreturn]] void refuse(const JsonValue& field, std::string_view reason) { throw FieldError(field, reason); }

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

ToolChoice read_tool_choice(const JsonValue& request) {
  ToolChoice choice;
  if (const auto tools = request.child("tools")) choice.shown = elements_up_to(*tools, kMaxTools);
  std::optional<JsonValue> mode = request.child("tool_choice");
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

}  // namespace

ApiChat::ApiChat(const JsonValue& request, const ChatTemplate& chat_template, const ChatDefaults& defaults) {
  const ToolChoice choice = read_tool_choice(request);
  const bool shows_tools = !choice.shown.empty();
  const std::string source = template_source(chat_template, request, shows_tools);
  form_ = ReplyForm::detect(chat_template, shows_tools);

  Json variables = read_template_variables(request);
  for (const JsonValue& tool : choice.shown) {
    const std::string name = tool_name(tool);
    variables["tools"].push_back(tool.json());
    if (choice.named && name != tool_name(*choice.named)) continue;
    const JsonValue function = function_of(tool);
    reply_.tools.push_back({name, function.child("parameters")});
    if (function.get_or("strict", false)) strict_ = function.at("strict");
  }
  reply_.must_call = choice.must_call;
  reply_.several_calls = request.get_or("parallel_tool_calls", true) && !choice.named;

  Json messages = read_messages(request, source);
  const bool continues = request.get_or("continue_final_message", false);
  if (continues) {
    continues_ = request.at("continue_final_message");
    reply_.continued = messages.back()["content"].get<std::string>();
  }

  if (const auto effort = request.child("reasoning_effort")) set_effort(*effort, source, variables);
  variables["continue_final_message"] = continues;
  variables["add_generation_prompt"] = request.get_or("add_generation_prompt", !continues);
  variables["messages"] = std::move(messages);
  try {
    prompt_ = render_conversation(chat_template, std::move(variables), defaults);
  } catch (const ValueError& error) {
    fail<ValueError>("{}: {}", request.source(), error.what());
  }
}

std::vector<TokenId> ApiChat::tokens(const Tokenizer& tokenizer, bool parse_special) const {
  // A template writes the start token itself, if its model takes one.
  constexpr EncodeOptions options{.add_special = false};
  return parse_special ? tokenizer.encode(prompt_.text, options) : tokenizer.encode(prompt_, options);
}

std::shared_ptr<const ReplyPlan> ApiChat::plan(std::optional<Grammar> content) const {
  ReplyOptions options = reply_;
  options.content = std::move(content);
  auto made = std::make_shared<const ReplyPlan>(form_, prompt_.text, std::move(options));
  if (strict_ && !made->is_constrained()) {
    refuse(*strict_, R"(can be enforced only if tool_choice is "required" or names a function)");
  }
  if (continues_ && made->is_constrained()) refuse(*continues_, "cannot go with response_format or with a forced call");
  return made;
}

}  // namespace treadle
