#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "io/json.h"

namespace treadle::grammar {

/// Looks up references such as "#/$defs/Name" in one document, which must outlive it.
class JsonPointers {
 public:
  struct Target {
    const Json* value = nullptr;
    /// As in messages: "$defs.Name".
    std::string path;
  };

  explicit JsonPointers(const Json& root) : root_(root) {}

  /// Throws UnsupportedError for another kind of reference, and FormatError for one that leads nowhere. Their messages
  /// start with `where()`.
  Target find(std::string_view reference, const std::function<std::string()>& where);

 private:
  /// Null if there is none.
  const Json* child(const Json& parent, const std::string& key);

  const Json& root_;
  /// The members of each object or array that has been looked into, since Json finds a key in linear time.
  std::unordered_map<const Json*, std::unordered_map<std::string, const Json*>> children_;
};

}  // namespace treadle::grammar
