#pragma once

// A JSON Schema, checked and with its references looked up. Nothing after this step sees JSON.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "io/json.h"
#include "text/grammar/shape.h"

namespace treadle::grammar {

/// The most subschemas, constants and required names, all together.
inline constexpr std::int64_t kMaxSchemaParts = 20'000;

/// Whether a keyword, such as "description", says nothing of which values are valid.
bool is_annotation(std::string_view keyword);

/// What a name in "type" stands for.
std::optional<Types> types_named(std::string_view name);

using SchemaId = std::int32_t;

/// One subschema. A constant is one too: that of an array, say, has a constant for each item.
struct Schema {
  std::optional<SchemaId> parent;
  /// The way from the parent, such as "properties.name".
  std::string step;

  /// Whether it has a keyword that is recorded in this block.
  bool constrains = false;
  Shape shape;
  std::optional<std::string> format;
  std::vector<SchemaId> prefix_items;
  std::optional<SchemaId> other_items;
  bool lists_properties = false;
  std::vector<Spelling> names;
  std::unordered_map<Spelling, SchemaId> properties;
  std::optional<SchemaId> other_properties;
  std::vector<Spelling> required;

  /// A value must match one schema of each of these lists. A reference is a list of one.
  std::vector<std::vector<SchemaId>> choices;
  /// The list that came from oneOf, of which a value must match no second.
  std::vector<SchemaId> exclusive;
};

/// A schema and all that it refers to.
class Schemas {
 public:
  /// Throws as Grammar::json_schema() does.
  Schemas(const JsonValue& schema, const JsonValue& root);
  Schemas(const Schemas&) = delete;
  Schemas& operator=(const Schemas&) = delete;

  SchemaId top() const { return top_; }
  SchemaId size() const { return static_cast<SchemaId>(schemas_.size()); }
  const Schema& operator[](SchemaId id) const { return schemas_[id]; }

  /// Such as "request: schema.properties.name.pattern", to start a message with.
  std::string where(SchemaId id, std::string_view keyword = {}) const;

 private:
  class Reader;

  std::string source_;
  std::deque<Schema> schemas_;
  std::unordered_set<std::string> spellings_;
  SchemaId top_ = 0;
};

}  // namespace treadle::grammar
