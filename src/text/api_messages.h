#pragma once

// Messages in the form of OpenAI's API, as a template takes them. A model is trained on the prompts that it is served.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/chat_template.h"
#include "treadle/error.h"

namespace treadle {

/// Its message is a field's place and then the reason.
class FieldError : public ValueError {
 public:
  FieldError(const JsonValue& field, std::string_view reason);

  /// Such as "messages[0].role".
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Throws FieldError if an array or an object is larger than this.
void check_size(const JsonValue& container, std::int64_t most);

/// The elements of an array. Too many are refused before any is looked at.
std::vector<JsonValue> elements_up_to(const JsonValue& list, std::int64_t most);

/// The `function` of a tool, of a call or of a choice of tool.
JsonValue function_of(const JsonValue& item);

inline bool mentions(std::string_view source, std::string_view word) {
  return source.find(word) != std::string_view::npos;
}

/// The Jinja source that renders `request`. Throws FieldError if it would drop the tools that are shown.
std::string template_source(const ChatTemplate& chat_template, const JsonValue& request, bool shows_tools);

/// The request's `messages`, for the template with this source. Each has a string as its content. Throws an error that
/// names a field which is malformed, or which the template would drop.
Json read_messages(const JsonValue& request, std::string_view source);

/// The request's `chat_template_kwargs`, or an empty object.
Json read_template_variables(const JsonValue& request);

/// ChatTemplate::render() for variables whose `messages` come from read_messages().
MarkedText render_conversation(const ChatTemplate& chat_template, Json variables, const ChatDefaults& defaults);

}  // namespace treadle
