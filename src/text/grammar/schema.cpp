#include "text/grammar/schema.h"

#include <nlohmann/json.hpp>

#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "text/grammar/json_pointers.h"
#include "text/tokenizer/utf8.h"

namespace treadle::grammar {
namespace {

/// These say nothing of which values are valid. Definitions are read when something refers to them.
constexpr auto kAnnotations = std::to_array<std::string_view>(
    {"$anchor", "$comment", "$defs", "$schema", "contentMediaType", "default", "definitions", "deprecated",
     "description", "example", "examples", "readOnly", "title", "writeOnly"});

constexpr auto kTypeNames = std::to_array<std::pair<std::string_view, Types>>({{"null", kNull},
                                                                               {"boolean", kTrue | kFalse},
                                                                               {"integer", kInteger},
                                                                               {"number", kNumber},
                                                                               {"string", kString},
                                                                               {"array", kArray},
                                                                               {"object", kObject}});

const std::string& text_of(const Json& value) { return value.get_ref<const std::string&>(); }
const Json::object_t& members_of(const Json& value) { return value.get_ref<const Json::object_t&>(); }

}  // namespace

bool is_annotation(std::string_view keyword) {
  return keyword.starts_with("x-") || std::ranges::count(kAnnotations, keyword) > 0;
}

std::optional<Types> types_named(std::string_view name) {
  for (const auto& [known, types] : kTypeNames) {
    if (known == name) return types;
  }
  return std::nullopt;
}

/// Works through a queue, so that neither nesting nor references deepen the stack.
class Schemas::Reader {
 public:
  Reader(Schemas& result, const JsonValue& root) : result_(result), root_(root), pointers_(root.json()) {}

  SchemaId read(const JsonValue& schema) {
    root_place_ = add(std::nullopt, root_.where());
    const SchemaId top = subschema(schema.json(), std::nullopt, schema.where());
    for (; !queue_.empty(); queue_.pop_front()) {
      const auto [id, value, is_constant] = queue_.front();
      id_ = id;
      keyword_ = {};
      is_constant ? read_constant(*value) : read_schema(*value);
    }
    return top;
  }

 private:
  struct Task {
    SchemaId id;
    const Json* value;
    bool is_constant;
  };

  Schema& current() { return result_.schemas_[id_]; }
  std::string where() const { return result_.where(id_, keyword_); }

  void expect(bool holds, std::string_view what) const {
    if (!holds) fail<FormatError>("{} must be {}", where(), what);
  }

  void count_part() {
    if (++parts_ <= kMaxSchemaParts) return;
    fail<LimitError>("{} has more than the limit of {} subschemas, constants and required names", root_.where(),
                     kMaxSchemaParts);
  }

  SchemaId add(std::optional<SchemaId> parent, std::string step) {
    count_part();
    result_.schemas_.push_back({.parent = parent, .step = std::move(step)});
    return result_.size() - 1;
  }

  SchemaId subschema(const Json& value, std::optional<SchemaId> parent, std::string step) {
    const auto [entry, is_new] = known_.try_emplace(&value, result_.size());
    if (is_new) queue_.push_back({add(parent, std::move(step)), &value, false});
    return entry->second;
  }

  /// A subschema or constant of the current keyword.
  SchemaId child(const Json& value, bool is_constant, std::string_view suffix = {}) {
    std::string step = std::string(keyword_).append(suffix);
    if (!is_constant) return subschema(value, id_, std::move(step));
    return queue_.emplace_back(Task{add(id_, std::move(step)), &value, true}).id;
  }

  std::vector<SchemaId> children(const Json& list, bool are_constants) {
    expect(list.is_array(), "an array");
    std::vector<SchemaId> ids;
    for (const Json& value : list) ids.push_back(child(value, are_constants, fmt::format("[{}]", ids.size())));
    return ids;
  }

  void read_properties(const Json& object, bool are_constants) {
    expect(object.is_object(), "an object");
    current().lists_properties = true;
    for (const auto& [name, value] : members_of(object)) {
      const Spelling key = current().names.emplace_back(spelling(name));
      current().properties.emplace(key, child(value, are_constants, (keyword_.empty() ? "" : ".") + printable(name)));
    }
  }

  Spelling keep(std::string text) { return &*result_.spellings_.insert(std::move(text)).first; }

  Spelling spelling(std::string_view text) {
    std::optional<std::string> quoted = json_string(text);
    expect(quoted.has_value(), "UTF-8");
    return keep(*std::move(quoted));
  }

  void require(const Json& name) {
    expect(name.is_string(), "made of strings");
    count_part();
    current().required.push_back(spelling(text_of(name)));
  }

  Number number(const Json& value) const {
    expect(value.is_number() && std::isfinite(value.get<double>()), "a finite number");
    return value.get<Number>();
  }

  std::int64_t count(const Json& value) const {
    const Number amount = number(value);
    expect(amount >= 0 && amount == std::floor(amount), "an integer of at least 0");
    return static_cast<std::int64_t>(std::min<Number>(amount, kUnbounded));
  }

  Types type(const Json& value) const {
    if (const std::optional<Types> types = types_named(value.is_string() ? text_of(value) : "")) return *types;
    fail<FormatError>("{} must be null, boolean, integer, number, string, array or object, or a list of those",
                      where());
  }

  void narrow(const Shape& shape) { current().shape = current().shape & shape; }

  void read_constant(const Json& value) {
    Schema& schema = current();
    schema.constrains = true;
    if (value.is_string()) {
      const std::int64_t length =
          std::ssize(text_of(value)) - std::ranges::count_if(text_of(value), utf8::is_continuation);
      narrow({.types = kString, .constant = spelling(text_of(value)), .length = {length, length}});
    } else if (value.is_number()) {
      const Number exact = number(value);
      const Types types = exact == std::floor(exact) ? kInteger : kFraction;
      narrow({.types = types, .constant = keep(value.dump()), .interval = {exact, exact}});
    } else if (value.is_array()) {
      schema.prefix_items = children(value, true);
      narrow({.types = kArray, .items = {std::ssize(schema.prefix_items), std::ssize(schema.prefix_items)}});
    } else if (value.is_object()) {
      static const Json nothing = false;
      read_properties(value, true);
      schema.required = schema.names;
      schema.other_properties = child(nothing, false);
      narrow({.types = kObject});
    } else {
      narrow({.types = value.is_null() ? kNull : value.get<bool>() ? kTrue : kFalse});
    }
  }

  void read_schema(const Json& value) {
    if (value.is_boolean()) {
      current().constrains = !value.get<bool>();
      if (current().constrains) narrow({.types = 0});
      return;
    }
    expect(value.is_object(), "a schema: an object, true or false");
    for (const auto& [keyword, argument] : members_of(value)) {
      keyword_ = keyword;
      if (says_nothing(argument, value) || read_choice(argument)) continue;
      if (!read_shape(argument) && !read_contents(argument, value)) {
        fail<UnsupportedError>("{} is a keyword that cannot be enforced", where());
      }
      current().constrains = true;
    }
  }

  bool says_nothing(const Json& argument, const Json& schema) const {
    // Further in, an address of its own would change the meaning of references.
    if (keyword_ == "$id") return &schema == &root_.json() || (argument.is_string() && text_of(argument)[0] == '#');
    if (keyword_ == "uniqueItems") return argument == false;
    if (keyword_ == "additionalItems") return !schema.contains("items") || !schema["items"].is_array();
    return is_annotation(keyword_);
  }

  // Each of these three returns whether the keyword is one of its own.

  bool read_choice(const Json& argument) {
    std::vector<std::vector<SchemaId>>& choices = current().choices;
    if (keyword_ == "$ref") {
      expect(argument.is_string(), "a string");
      const JsonPointers::Target target = pointers_.find(text_of(argument), [&] { return where(); });
      choices.push_back({subschema(*target.value, root_place_, printable(target.path))});
    } else if (keyword_ == "const") {
      choices.push_back({child(argument, true)});
    } else if (keyword_ == "enum" || keyword_ == "anyOf" || keyword_ == "oneOf") {
      choices.push_back(children(argument, keyword_ == "enum"));
      if (keyword_ == "oneOf") current().exclusive = choices.back();
    } else if (keyword_ == "allOf") {
      for (const SchemaId id : children(argument, false)) choices.push_back({id});
    } else {
      return false;
    }
    return true;
  }

  bool read_shape(const Json& argument) {
    Shape shape;
    if (keyword_ == "type") {
      shape.types = argument.is_array() ? 0 : type(argument);
      for (const Json& name : argument) shape.types |= type(name);
    } else if (keyword_ == "minimum" || keyword_ == "exclusiveMinimum") {
      shape.interval.low = keyword_ == "minimum" ? number(argument) : just_above(number(argument));
    } else if (keyword_ == "maximum" || keyword_ == "exclusiveMaximum") {
      shape.interval.high = keyword_ == "maximum" ? number(argument) : -just_above(-number(argument));
    } else if (keyword_ == "minLength" || keyword_ == "maxLength") {
      (keyword_ == "minLength" ? shape.length.least : shape.length.most) = count(argument);
    } else if (keyword_ == "minItems" || keyword_ == "maxItems") {
      (keyword_ == "minItems" ? shape.items.least : shape.items.most) = count(argument);
    } else {
      return false;
    }
    narrow(shape);
    return true;
  }

  bool read_contents(const Json& argument, const Json& whole) {
    Schema& schema = current();
    if (keyword_ == "format") {
      expect(argument.is_string(), "a string");
      schema.format = printable(text_of(argument));
    } else if (keyword_ == "prefixItems" || (keyword_ == "items" && argument.is_array())) {
      expect(keyword_ == "prefixItems" || !whole.contains("prefixItems"), "one schema where there is prefixItems");
      schema.prefix_items = children(argument, false);
    } else if (keyword_ == "items" || keyword_ == "additionalItems") {
      schema.other_items = child(argument, false);
    } else if (keyword_ == "properties") {
      read_properties(argument, false);
    } else if (keyword_ == "additionalProperties") {
      schema.other_properties = child(argument, false);
    } else if (keyword_ == "required") {
      expect(argument.is_array(), "an array");
      for (const Json& name : argument) require(name);
    } else if (keyword_ == "discriminator") {
      // OpenAPI's name for the property that tells the members of a union apart, and that must therefore be there.
      expect(argument.contains("propertyName"), "an object with a propertyName");
      require(argument["propertyName"]);
    } else {
      return false;
    }
    return true;
  }

  Schemas& result_;
  const JsonValue& root_;
  JsonPointers pointers_;
  /// Stands for the root in the paths of what is referred to.
  SchemaId root_place_ = 0;
  std::unordered_map<const Json*, SchemaId> known_;
  std::deque<Task> queue_;
  std::int64_t parts_ = 0;
  // What is being read.
  SchemaId id_ = 0;
  std::string_view keyword_;
};

Schemas::Schemas(const JsonValue& schema, const JsonValue& root) : source_(root.source()) {
  top_ = Reader(*this, root).read(schema);
}

std::string Schemas::where(SchemaId id, std::string_view keyword) const {
  const std::string last = printable(keyword);
  std::vector<std::string_view> steps = {last};
  for (std::optional<SchemaId> at = id; at; at = schemas_[*at].parent) steps.emplace_back(schemas_[*at].step);
  std::string path;
  for (const std::string_view step : std::views::reverse(steps)) {
    if (!path.empty() && !step.empty() && !step.starts_with('[')) path += path == source_ ? ": " : ".";
    path += step;
  }
  return path;
}

}  // namespace treadle::grammar
