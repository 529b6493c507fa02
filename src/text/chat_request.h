#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/json.h"
#include "text/chat_template.h"
#include "text/jinja/dict.h"
#include "text/marked_text.h"

namespace treadle {

/// Names such as "bos_token" with their texts. A later one replaces an earlier one.
using SpecialTokenTexts = std::vector<std::pair<std::string, std::string>>;

/// What transformers does to a request before and after its template runs, and the rules for whose text is whose.
class ChatRequest {
 public:
  /// Throws a ValueError that names the field if the request has the wrong form. Refers to `request`.
  explicit ChatRequest(const Json& request);

  /// The JSON form of a plain conversation.
  static JsonValue describe(std::span<const ChatMessage> messages, bool add_generation_prompt);

  bool has_messages() const;
  bool has_tools() const { return field("tools") != nullptr; }
  /// Which of a model's named templates is asked for.
  std::optional<std::string> template_name() const;

  /// The template's variables. Call this under the rendering's budget.
  jinja::Dict variables(const SpecialTokenTexts& tokens) const;

  /// With `continue_final_message`, cuts the prompt where the last message's text ends.
  MarkedText finish(MarkedText prompt) const;

 private:
  /// Null if it is absent or null.
  const Json* field(std::string_view name) const;
  jinja::Value convert(const Json& json, int depth = 0) const;
  jinja::Value convert_message(const Json& message) const;

  const Json& request_;
  /// The string that the reply is to continue, if any.
  const Json* continued_ = nullptr;
};

}  // namespace treadle
