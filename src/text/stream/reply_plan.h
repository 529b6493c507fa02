#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/grammar/grammar.h"
#include "text/stream/reply_form.h"
#include "text/stream/xml_parameters.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

struct Tool {
  std::string name;
  /// The JSON Schema of its arguments. With none, it takes no arguments.
  std::optional<JsonValue> parameters;
};

/// What a request asks of its reply.
struct ReplyOptions {
  /// Those that may be called: none for `tool_choice: "none"`, and only the named one where a function is named.
  std::vector<Tool> tools;
  /// For `tool_choice: "required"`, or a named function.
  bool must_call = false;
  /// `parallel_tool_calls`. Pass false where a function is named, which asks for one call.
  bool several_calls = true;
  /// The grammar of `response_format`. It holds the content, and neither the reasoning nor a call.
  std::optional<Grammar> content;
  /// With `continue_final_message`, the text that the reply goes on from.
  std::string continued;
};

/// Where a reply starts.
enum class ReplyStart : std::uint8_t {
  may_reason,  ///< it may open with reasoning
  reasoning,   ///< the prompt has opened the reasoning
  content,     ///< the prompt has closed the reasoning, or the model has none
};

/// How the replies to one request are generated and read. It never changes, so any thread may read it.
class ReplyPlan {
 public:
  /// `prompt` is what the template rendered. Throws UnsupportedError, naming `tools`, if there are some and the form of
  /// calls is unknown. Throws ValueError for a name that is repeated or that the form cannot spell, and for `must_call`
  /// with no tool.
  ReplyPlan(const ReplyForm& form, std::string_view prompt, ReplyOptions options);

  /// For GenerationRequest::kept_special: those of the markers that are special tokens in this vocabulary.
  std::vector<TokenId> kept_special(const Tokenizer& tokenizer) const;

  /// What the reply must be held to: any reasoning, then the calls or the content. Nothing if it is free. It is
  /// compiled on each call. Throws what Grammar::json_schema() does, and UnsupportedError with `continued`.
  std::optional<Grammar> grammar() const;

  /// Whether there is such a grammar. The parser counts on its being applied.
  bool is_constrained() const { return options_.must_call || options_.content.has_value(); }

  const ReplyForm& form() const { return form_; }
  const ReplyOptions& options() const { return options_; }
  ReplyStart start() const { return start_; }

  /// Null if no tool has this name.
  const Tool* find_tool(std::string_view name) const;

  /// One that is not declared may have any type.
  const reply::XmlParameter& xml_parameter(std::string_view tool, std::string_view key) const;

 private:
  struct KnownTool {
    std::size_t index = 0;
    reply::XmlParameters xml_parameters;
  };

  ReplyForm form_;
  ReplyOptions options_;
  ReplyStart start_;
  std::map<std::string, KnownTool, std::less<>> tools_;
};

}  // namespace treadle
