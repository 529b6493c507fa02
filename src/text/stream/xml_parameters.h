#pragma once

// Qwen's XML form writes a string with no quotes, so only a tool's schema tells the string "12" from the number.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/grammar/shape.h"

namespace treadle::reply {

struct XmlParameter {
  /// A value as JSON text. Nothing if it is not JSON and cannot be a string. With `constrained`, it was written under
  /// ReplyPlan::grammar(), which quotes a string unless is_bare() holds.
  std::optional<std::string> to_json(std::string_view value, bool constrained) const;

  /// Whether a grammar can hold it to its schema with no quotes.
  bool is_bare() const { return !words.empty() || (has_only_types && (types & ~grammar::kNull) == grammar::kString); }

  /// Those of Python's True, False and None that are sure to be valid. Templates write these in place of JSON's.
  std::vector<std::string_view> python_words() const;

  grammar::Types types = grammar::kAnyType;
  /// Its schema allows every value of those types.
  bool has_only_types = false;
  /// If its schema is just an enum of simple strings, those.
  std::vector<std::string> words;
};

using XmlParameters = std::map<std::string, XmlParameter, std::less<>>;

/// Takes any schema, in time linear in its size. What it cannot follow allows every type.
XmlParameters read_xml_parameters(const JsonValue& schema);

}  // namespace treadle::reply
