#include "text/stream/xml_parameters.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "text/grammar/alternatives.h"
#include "text/grammar/json_pointers.h"
#include "text/stream/json_scanner.h"
#include "text/stream/markers.h"
#include "treadle/error.h"

namespace treadle::reply {
namespace {

using namespace grammar;

struct PythonWord {
  std::string_view python;
  std::string_view json;
  Types type;
};

constexpr std::array<PythonWord, 3> kPythonWords{
    {{"True", "true", kTrue}, {"False", "false", kFalse}, {"None", "null", kNull}}};

Types type_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? kTrue : kFalse;
  if (value.is_number()) return std::floor(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
  if (value.is_structured()) return value.is_array() ? kArray : kObject;
  return value.is_string() ? kString : kNull;
}

const Json::object_t& members_of(const Json& value) {
  static const Json::object_t none;
  return value.is_object() ? value.get_ref<const Json::object_t&>() : none;
}

std::vector<std::string> words_of(const Json& schema) {
  std::vector<std::string> words;
  for (const auto& [keyword, argument] : members_of(schema)) {
    if (is_annotation(keyword) || (keyword == "type" && argument == "string")) continue;
    if (keyword != "enum") return {};
    for (const Json& word : argument) {
      if (!word.is_string()) return {};
      // With one of these, a word might hold a marker or a special token.
      if (words.emplace_back(word.get<std::string>()).find_first_of("<[") != std::string::npos) return {};
    }
  }
  return words;
}

class SchemaReader {
 public:
  explicit SchemaReader(const Json& root) : root_(root), pointers_(root) {}

  /// The properties of the root, and of the schemas that it is made of.
  XmlParameters parameters() {
    XmlParameters found;
    std::unordered_set<const Json*> seen;
    for (std::vector<const Json*> queue = {&root_}; !queue.empty();) {
      const Json* schema = queue.back();
      queue.pop_back();
      if (!seen.insert(schema).second) continue;
      for (const auto& [keyword, argument] : members_of(*schema)) {
        std::ranges::copy(subschemas(keyword, argument), std::back_inserter(queue));
        if (keyword != "properties") continue;
        for (const auto& [name, property] : members_of(argument)) {
          const auto [types, is_exact] = summarize(property, 0);
          found.try_emplace(name, XmlParameter{types, is_exact, words_of(property)}).first->second.types |= types;
        }
      }
    }
    return found;
  }

 private:
  struct Summary {
    Types types = kAnyType;
    /// Every value of those types is valid.
    bool is_exact = false;
  };

  /// Those that a keyword applies to the same value.
  std::vector<const Json*> subschemas(std::string_view keyword, const Json& argument) {
    std::vector<const Json*> schemas;
    if (keyword == "anyOf" || keyword == "oneOf" || keyword == "allOf") {
      for (const Json& schema : argument) schemas.push_back(&schema);
    } else if (keyword == "$ref" && argument.is_string()) {
      try {
        schemas.push_back(pointers_.find(argument.get<std::string>(), [] { return std::string(); }).value);
      } catch (const Error&) {
        return {};
      }
    }
    return schemas;
  }

  Summary summarize(const Json& schema, int depth) {
    if (!schema.is_object() || depth > kMaxChoiceDepth) return {};
    // A schema that is met again within itself finds the empty summary.
    if (const auto [known, is_new] = summaries_.try_emplace(&schema); !is_new) return known->second;
    Summary all{.is_exact = true};
    for (const auto& [keyword, argument] : members_of(schema)) {
      if (is_annotation(keyword)) continue;
      const Summary one = summarize_keyword(keyword, argument, depth);
      all.types &= one.types;
      all.is_exact &= one.is_exact;
    }
    return summaries_[&schema] = all;
  }

  Summary summarize_keyword(std::string_view keyword, const Json& argument, int depth) {
    if (keyword == "const") return {.types = type_of(argument)};
    Summary any{.types = 0, .is_exact = keyword != "enum" && keyword != "oneOf"};
    if (keyword == "enum") {
      for (const Json& value : argument) any.types |= type_of(value);
    } else if (keyword == "type") {
      for (const Json& name : argument) {
        const std::optional<Types> types = name.is_string() ? types_named(name.get<std::string>()) : std::nullopt;
        if (!types) return {};
        any.types |= *types;
      }
    }
    Types common = kAnyType;
    for (const Json* schema : subschemas(keyword, argument)) {
      const Summary part = summarize(*schema, depth + 1);
      common &= part.types;
      any.types |= part.types;
      any.is_exact &= part.is_exact;
    }
    if (any.types == 0) return {};
    return {keyword == "allOf" ? common : any.types, any.is_exact};
  }

  const Json& root_;
  JsonPointers pointers_;
  std::unordered_map<const Json*, Summary> summaries_;
};

}  // namespace

std::optional<std::string> XmlParameter::to_json(std::string_view value, bool constrained) const {
  const bool may_be_string = constrained ? is_bare() : (types & kString) != 0;
  std::string_view json = trim(value);
  const auto word = std::ranges::find(kPythonWords, json, &PythonWord::python);
  if (word != kPythonWords.end()) json = word->json;
  const std::optional<JsonValue> parsed = parse_standard_json(json);
  if (parsed && (!may_be_string || (type_of(parsed->json()) & types & ~kString) != 0)) return std::string(json);
  return may_be_string ? json_string(value) : std::nullopt;
}

std::vector<std::string_view> XmlParameter::python_words() const {
  std::vector<std::string_view> valid;
  for (const PythonWord& word : kPythonWords) {
    if (has_only_types && (types & word.type) != 0) valid.push_back(word.python);
  }
  return valid;
}

XmlParameters read_xml_parameters(const JsonValue& schema) { return SchemaReader(schema.json()).parameters(); }

}  // namespace treadle::reply
