#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/json.h"
#include "text/chat_template.h"
#include "text/stream/reply_plan.h"

namespace treadle {

/// The messages and tools of a chat request in the form of OpenAI's API, put through a model's template.
class ApiChat {
 public:
  /// Throws an error that names the message or the field that is malformed, or that the template would drop.
  ApiChat(const JsonValue& request, const ChatTemplate& chat_template, const ChatDefaults& defaults);

  const std::string& text() const { return prompt_.text; }

  /// Unless `parse_special`, nothing that the request's writer wrote gives a special token.
  std::vector<TokenId> tokens(const Tokenizer& tokenizer, bool parse_special) const;

  /// For replies whose content is held to a grammar, or is free. Throws what ReplyPlan does, and FieldError for a field
  /// that the plan would not honour.
  std::shared_ptr<const ReplyPlan> plan(std::optional<Grammar> content) const;

 private:
  MarkedText prompt_;
  ReplyForm form_;
  ReplyOptions reply_;
  /// The `strict` of a tool that may be called, and `continue_final_message`, where they are true.
  std::optional<JsonValue> strict_;
  std::optional<JsonValue> continues_;
};

}  // namespace treadle
