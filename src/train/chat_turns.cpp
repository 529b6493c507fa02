// A template does not say where a reply lies. That is found by rendering the chat with and without it.

#include "train/chat_turns.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include "base/fail.h"
#include "text/api_messages.h"

namespace treadle::train {
namespace {

/// Stands in for a reply, to show where the template puts one. No real text starts with its first character.
constexpr std::string_view kProbe = "\x01reply";

constexpr std::string_view kSpaces = " \t\r\n";

template <class Items>
std::size_t common_prefix(const Items& a, const Items& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

std::string without_spaces(std::string text) {
  std::erase_if(text, [](char letter) { return kSpaces.find(letter) != std::string_view::npos; });
  return text;
}

bool has_text(const Json& value) { return value.is_string() && !value.get_ref<const std::string&>().empty(); }

/// Appends all of `source` from byte `first` on.
void append(MarkedText& text, const MarkedText& source, std::size_t first) {
  const std::size_t base = text.text.size();
  text.text += source.text.substr(first);
  std::vector<MarkedText::Range>& ranges = text.user_ranges;
  for (const auto& [begin, end] : source.user_ranges) {
    if (end <= first) continue;
    const std::size_t start = base + std::max(begin, first) - first;
    if (ranges.empty() || ranges.back().end < start) ranges.push_back({start, start});
    ranges.back().end = base + end - first;
  }
}

/// The first `size` bytes.
MarkedText head(MarkedText text, std::size_t size) {
  text.text.resize(size);
  std::erase_if(text.user_ranges, [&](const MarkedText::Range& range) { return range.begin >= size; });
  if (!text.user_ranges.empty()) text.user_ranges.back().end = std::min(text.user_ranges.back().end, size);
  return text;
}

class Chat {
 public:
  Chat(const JsonValue& chat, const TextForm& form)
      : form_(form), given_(chat.at("messages").elements()), variables_(read_template_variables(chat)) {
    if (const std::optional<JsonValue> tools = chat.child("tools")) {
      for (const JsonValue& tool : tools->elements()) {
        function_of(tool).get<std::string>("name");
        variables_["tools"].push_back(tool.json());
      }
    }
    messages_ = read_messages(chat, template_source(*form.chat_template, chat, variables_.contains("tools")));
  }

  std::size_t size() const { return given_.size(); }

  /// OpenAI's files leave a reply out of the loss with a weight of 0.
  bool is_learned(std::size_t index) const {
    const bool is_reply = messages_[index]["role"] == "assistant";
    const std::optional<JsonValue> weight = given_[index].child("weight");
    if (!weight) return is_reply;
    if (weight->as<double>() == 0) return false;
    if (weight->as<double>() != 1 || !is_reply) throw FieldError(*weight, "must be 0, or 1 on an assistant's message");
    return true;
  }

  /// All up to the end of one reply, of which only that is learned.
  Passage turn(std::size_t index) const {
    const auto [prompt, whole] = prompt_and_whole(index);
    refuse_dropped_parts(index);
    Passage passage{encode(whole)};
    // A token that joins the end of the prompt to the start of the reply belongs to the reply.
    const std::size_t first = std::max<std::size_t>(common_prefix(encode(prompt), passage.tokens), 1);
    end_turn(passage.tokens, first, index);
    passage.learned.resize(std::min(first, passage.tokens.size()), false);
    passage.learned.resize(passage.tokens.size(), true);
    return passage;
  }

 private:
  /// The first `count` messages, and then `more`.
  MarkedText render(std::size_t count, const std::vector<Json>& more = {}, bool starts_reply = false) const {
    Json variables = variables_;
    Json& messages = variables["messages"] = Json::array();
    for (std::size_t index = 0; index < count; ++index) messages.push_back(messages_[index]);
    for (const Json& message : more) messages.push_back(message);
    variables["add_generation_prompt"] = starts_reply;
    try {
      return render_conversation(*form_.chat_template, std::move(variables), form_.defaults);
    } catch (const Error& error) {
      fail<ValueError>("{}: {}", given_.front().source(), error.what());
    }
  }

  static Json probe(const char* role) { return Json::object({{"role", role}, {"content", kProbe}}); }

  /// A template has dropped a text if a change to it changes nothing.
  void refuse_dropped_parts(std::size_t reply) const {
    const auto require = [&](std::size_t index, const Json::json_pointer& part) {
      if (!messages_[index].contains(part) || !has_text(messages_[index][part])) return;
      const bool is_prompt = index < reply;
      std::vector<Json> rest(messages_.begin() + index, messages_.begin() + reply + (is_prompt ? 0 : 1));
      const std::string before = render(index, rest, is_prompt).text;
      rest.front()[part].get_ref<std::string&>() += kProbe;
      if (render(index, rest, is_prompt).text != before) return;
      throw FieldError(given_[index],
                       fmt::format("has {}, which the chat template would drop", part.to_string().substr(1)));
    };
    const Json& message = messages_[reply];
    if (!has_text(message["content"]) && message["tool_calls"].is_null()) {
      throw FieldError(given_[reply], R"(has neither content nor tool_calls. Give it "weight": 0 to keep it)");
    }
    for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
      if (!given_[reply].contains(name)) continue;
      require(reply, Json::json_pointer() / name);
      break;
    }
    if (const std::size_t calls = message["tool_calls"].size(); calls > 1) {
      require(reply, Json::json_pointer("/tool_calls") / (calls - 1) / "function" / "name");
    }
    for (std::size_t index = reply; index-- > 0 && messages_[index]["role"] != "assistant";) {
      require(index, Json::json_pointer("/content"));
    }
  }

  std::pair<MarkedText, MarkedText> prompt_and_whole(std::size_t index) const {
    MarkedText whole = render(index + 1);
    MarkedText prompt = index > 0 ? render(index, {}, true) : MarkedText();
    std::size_t start = prompt.text.size();
    if (index == 0 || !whole.text.starts_with(prompt.text)) {
      start = common_prefix(whole.text, render(index, {probe("assistant")}).text);
      // If the earlier turns are as they were, then only the opening of a reply is spelt in two ways.
      if (index == 0 || whole.text.starts_with(render(index).text)) prompt = head(whole, start);
    }
    if (!mentions(without_spaces(whole.text), without_spaces(messages_[index]["content"].get<std::string>()))) {
      throw FieldError(given_[index], "has content that the chat template would drop or change");
    }
    MarkedText joined = prompt;
    append(joined, whole, start);
    return {std::move(prompt), std::move(joined)};
  }

  std::vector<TokenId> encode(const MarkedText& text) const {
    // As in a chat with the model, the start token is the template's to write.
    constexpr EncodeOptions options{.add_special = false};
    return form_.parse_special ? form_.tokenizer.encode(text.text, options) : form_.tokenizer.encode(text, options);
  }

  bool is_end(TokenId token) const { return std::ranges::count(form_.end_tokens, token) > 0; }

  /// Cuts what a template writes after the end of a turn, such as a line break. Where the marker of the next turn is
  /// what ends a reply, adds that.
  void end_turn(std::vector<TokenId>& tokens, std::size_t first, std::size_t index) const {
    const Tokenizer& tokenizer = form_.tokenizer;
    std::optional<std::size_t> end;
    for (std::size_t at = tokens.size(); at-- > first;) {
      if (is_end(tokens[at])) {
        end = at;
      } else if (!without_spaces(tokenizer.bytes(tokens[at])).empty()) {
        break;
      }
    }
    if (end) return tokens.resize(*end + 1);

    const bool calls = !messages_[index]["tool_calls"].is_null();
    const Json next = calls && index + 1 < size() ? messages_[index + 1] : probe(calls ? "tool" : "user");
    const std::string text = render(index, {probe("assistant"), next}).text;
    const std::size_t reply = text.find(kProbe);
    if (reply == std::string::npos) return;
    const std::vector<TokenId> after = tokenizer.encode(text.substr(reply + kProbe.size()), {.add_special = false});
    if (!after.empty() && is_end(after.front())) tokens.push_back(after.front());
  }

  const TextForm& form_;
  std::vector<JsonValue> given_;
  Json variables_;
  Json messages_;
};

}  // namespace

Example chat_passages(const JsonValue& chat, const TextForm& form, std::int64_t longest) {
  if (!form.chat_template) {
    throw FieldError(chat.at("messages"), R"(need a chat template, and this model has none: give it {"text": ...})");
  }
  const Chat turns(chat, form);
  Example passages;
  for (std::size_t index = 0; index < turns.size(); ++index) {
    if (!turns.is_learned(index)) continue;
    Passage passage = turns.turn(index);
    if (!passages.empty() && common_prefix(passages.back().tokens, passage.tokens) == passages.back().tokens.size()) {
      const std::vector<bool>& earlier = passages.back().learned;
      std::copy(earlier.begin(), earlier.end(), passage.learned.begin());
      passages.pop_back();
    }
    passages.push_back(std::move(passage));
    if (std::ssize(passages.back().tokens) > longest) break;
  }
  return passages;
}

}  // namespace treadle::train
