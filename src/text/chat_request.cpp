#include "text/chat_request.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/fail.h"
#include "text/jinja/strings.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

using jinja::Dict;
using jinja::Origin;
using jinja::Text;
using jinja::Value;

/// Templates build markers from these, as in '<|' + role + '|>'. Any other role is the user's text.
constexpr std::string_view kKnownRoles[] = {"assistant",   "developer", "function", "ipython", "model",
                                            "observation", "system",    "tool",     "user"};

/// The names under which a message may carry its reasoning, by precedence.
constexpr std::string_view kReasoningFields[] = {"reasoning_content", "thinking", "reasoning"};

/// Follows the continued text through the template, to show where the prompt ends. Its space may get trimmed.
constexpr std::string_view kContinuationTag = "CONTINUE_FINAL_MESSAGE_TAG ";

Text to_text(const std::string& bytes, Origin origin) {
  if (utf8::valid_length(bytes) != bytes.size()) fail<FormatError>("the request holds text that is not valid UTF-8");
  return Text(bytes, origin);
}

const Json* member(const Json& object, std::string_view name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

void require_objects(const Json* list, std::string_view name) {
  if (list == nullptr) return;
  if (!list->is_array()) fail<ValueError>("'{}' in the request must be an array, not {}", name, list->type_name());
  for (std::size_t index = 0; index < list->size(); ++index) {
    const Json& item = (*list)[index];
    if (!item.is_object())
      fail<ValueError>("{}[{}] in the request must be an object, not {}", name, index, item.type_name());
  }
}

/// The content of the last message, or the text of its last part that has one.
const Json& final_text(const Json* messages) {
  const Json* text = messages != nullptr && !messages->empty() ? member(messages->back(), "content") : nullptr;
  if (text != nullptr && text->is_array()) {
    const auto part =
        std::find_if(text->rbegin(), text->rend(), [](const Json& item) { return item.contains("text"); });
    text = part == text->rend() ? nullptr : member(*part, "text");
  }
  if (text == nullptr || !text->is_string()) fail<ValueError>("continue_final_message needs a last message with text");
  return *text;
}

/// Gives a message's reasoning the two names that templates read.
Dict alias_reasoning(Dict message) {
  for (const std::string_view name : kReasoningFields) {
    const Value* reasoning = message.find(Text(name));
    if (reasoning == nullptr) continue;
    Dict aliased;
    aliased.set(Text("thinking"), *reasoning);
    for (const auto& [key, value] : message) aliased.set(key, value);
    aliased.set(Text("reasoning_content"), *reasoning);
    return aliased;
  }
  return message;
}

}  // namespace

ChatRequest::ChatRequest(const Json& request) : request_(request) {
  if (!request.is_object()) {
    fail<ValueError>("the request must be an object such as {{\"messages\": [...]}}, not {}", request.type_name());
  }
  for (const std::string_view name : {"messages", "tools", "documents"}) require_objects(field(name), name);

  const auto is_set = [&](std::string_view name) {
    const Json* flag = field(name);
    if (flag != nullptr && !flag->is_boolean()) fail<ValueError>("'{}' in the request must be true or false", name);
    return flag != nullptr && flag->get<bool>();
  };
  const bool starts_reply = is_set("add_generation_prompt");
  if (is_set("continue_final_message")) {
    if (starts_reply) fail<ValueError>("set continue_final_message or add_generation_prompt, not both");
    continued_ = &final_text(field("messages"));
  }
}

JsonValue ChatRequest::describe(std::span<const ChatMessage> messages, bool add_generation_prompt) {
  Json request;
  Json& list = request["messages"] = Json::array();
  for (const ChatMessage& message : messages) list.push_back({{"role", message.role}, {"content", message.content}});
  request["add_generation_prompt"] = add_generation_prompt;
  return {std::move(request), "the conversation"};
}

const Json* ChatRequest::field(std::string_view name) const { return member(request_, name); }

bool ChatRequest::has_messages() const { return field("messages") != nullptr && !field("messages")->empty(); }

std::optional<std::string> ChatRequest::template_name() const {
  const Json* name = field("chat_template");
  if (name == nullptr) return std::nullopt;
  if (!name->is_string()) fail<ValueError>("'chat_template' in the request must be the name of a template");
  return name->get<std::string>();
}

Value ChatRequest::convert(const Json& json, int depth) const {
  if (depth > jinja::kMaxValueNesting) fail<LimitError>("the request nests more than {} deep", jinja::kMaxValueNesting);
  if (json.is_string()) {
    return to_text(json.get_ref<const std::string&>(), Origin::user)
        .append(&json == continued_ ? kContinuationTag : "");
  }
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_unsigned()) return Value::natural(json.get<std::uint64_t>());
  if (json.is_number_integer()) return Value::integer(json.get<std::int64_t>());
  if (json.is_number_float()) return Value::real(json.get<double>());
  if (json.is_array()) {
    jinja::Items items;
    for (const Json& item : json) items.push_back(convert(item, depth + 1));
    return Value::sequence(std::move(items));
  }
  if (!json.is_object()) return {};
  Dict entries;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    entries.set(to_text(key, Origin::user), convert(value, depth + 1));
  }
  return Value::dict(std::move(entries));
}

Value ChatRequest::convert_message(const Json& message) const {
  Dict entries;
  for (const auto& [key, value] : message.get_ref<const Json::object_t&>()) {
    if (value.is_null()) continue;
    const auto* text = value.get_ptr<const std::string*>();
    const bool is_known_role = key == "role" && text != nullptr && std::ranges::count(kKnownRoles, *text) > 0;
    entries.set(to_text(key, Origin::user), is_known_role ? Text(*text) : convert(value));
  }
  return Value::dict(alias_reasoning(std::move(entries)));
}

Dict ChatRequest::variables(const SpecialTokenTexts& tokens) const {
  Dict variables;
  variables.set(Text("tools"), {});
  variables.set(Text("documents"), {});
  variables.set(Text("add_generation_prompt"), Value::boolean(false));
  for (const auto& [name, text] : tokens) variables.set(Text(name), to_text(text, Origin::trusted));

  for (const auto& [name, value] : request_.get_ref<const Json::object_t&>()) {
    if (name == "continue_final_message" || name == "chat_template") continue;
    Value converted;
    if (name == "messages") {
      jinja::Items messages;
      for (const Json& message : value) messages.push_back(convert_message(message));
      converted = Value::sequence(std::move(messages));
    } else if (name.ends_with("_token") && value.is_string()) {
      converted = to_text(value.get_ref<const std::string&>(), Origin::trusted);
    } else {
      converted = convert(value);
    }
    variables.set(to_text(name, Origin::trusted), std::move(converted));
  }
  return variables;
}

MarkedText ChatRequest::finish(MarkedText prompt) const {
  if (continued_ == nullptr) return prompt;
  const jinja::Budget budget;
  const Text whole(prompt.text);
  const Text wanted = strip(Text(continued_->get_ref<const std::string&>()), jinja::Side::both);
  std::size_t end = whole.find_last(kContinuationTag.substr(0, kContinuationTag.size() - 1));
  if (end == Text::kAbsent || whole.find(wanted.view()) == Text::kAbsent) {
    fail<ValueError>("cannot continue the last message, as the template drops all or part of it");
  }
  const bool trimmed = !whole.view().substr(end).starts_with(kContinuationTag);
  if (trimmed) end = strip(whole.slice(0, end), jinja::Side::right).size();

  prompt.text.resize(end);
  std::erase_if(prompt.user_ranges, [&](const MarkedText::Range& range) { return range.begin >= end; });
  if (!prompt.user_ranges.empty()) prompt.user_ranges.back().end = std::min(prompt.user_ranges.back().end, end);
  return prompt;
}

}  // namespace treadle
