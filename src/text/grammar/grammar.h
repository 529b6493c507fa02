#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace treadle {

namespace grammar {
struct Rules;
}

/// A set of texts that a reply can be held to. It knows of no tokenizer. It is a cheap, immutable handle that any
/// number of threads may share, and making one takes bounded time: past a limit in docs/limits.md it throws
/// LimitError.
class Grammar {
 public:
  /// Any JSON object, which is OpenAI's JSON mode.
  static Grammar json_object();

  /// The JSON values that a JSON Schema allows, with no white space before or after. Every error starts with where()
  /// of the part at fault: UnsupportedError for a keyword that cannot be enforced, FormatError for a malformed one, and
  /// ValueError for a schema that nothing satisfies.
  static Grammar json_schema(const JsonValue& schema);

  /// The same for a part of the schema `root`, in which its references are looked up.
  static Grammar json_schema(const JsonValue& schema, const JsonValue& root);

  /// Exactly this UTF-8 text, which may be empty. Where it holds the whole spelling of a special token, such as
  /// [TOOL_CALLS], that token may be used for it.
  static Grammar literal(std::string_view text);

  /// Any UTF-8 text up to and with the first `end`, as in a model's reasoning. A special token is allowed only as a
  /// part of `end`. Throws ValueError if `end` is empty.
  static Grammar text_through(std::string_view end);

  /// Each part in turn, with nothing between.
  static Grammar sequence(const std::vector<Grammar>& parts);

  /// Any one of them. Throws ValueError if there is none. Choose an empty literal to make a part optional.
  static Grammar choice(const std::vector<Grammar>& options);

  /// The part any number of times, or not at all. Throws ValueError if the part can be empty.
  static Grammar repeat(const Grammar& part);

  const grammar::Rules& rules() const { return *rules_; }

 private:
  explicit Grammar(grammar::Rules rules);

  std::shared_ptr<const grammar::Rules> rules_;
};

}  // namespace treadle
