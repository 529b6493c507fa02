// The grammars of forced calls. Each text of one is read by ReplyParser as calls whose arguments fit their schemas.

#include <set>

#include "base/fail.h"
#include "base/files.h"
#include "text/grammar/rules.h"
#include "text/stream/markers.h"
#include "text/stream/reply_plan.h"

namespace treadle {
namespace {

using namespace reply;

/// The most schemas that are compiled for one request: one for each tool, and in the XML form for each parameter too.
constexpr std::int64_t kMaxCallSchemas = 1024;

template <class... Args>
Grammar text(fmt::format_string<Args...> format, Args&&... args) {
  return Grammar::literal(fmt::format(format, std::forward<Args>(args)...));
}

template <class Texts>
Grammar one_of(const Texts& texts) {
  std::vector<Grammar> options;
  for (const auto& option : texts) options.push_back(Grammar::literal(option));
  return Grammar::choice(options);
}

Grammar maybe(const Grammar& part) { return Grammar::choice({Grammar::literal(""), part}); }

Grammar line_breaks() { return one_of(std::vector{"", "\n", "\n\n"}); }

Grammar mistral_id() {
  std::vector<std::string> characters;
  for (const char character : kIdCharacters) characters.emplace_back(1, character);
  std::vector<Grammar> parts(kMistralIdLength, one_of(characters));
  parts.insert(parts.begin(), Grammar::literal(kCallId));
  return Grammar::sequence(parts);
}

class CallGrammar {
 public:
  explicit CallGrammar(const ReplyPlan& plan) : plan_(plan), form_(plan.form().calls) {}

  Grammar calls() {
    std::vector<Grammar> options;
    for (const Tool& tool : plan_.options().tools) options.push_back(call(tool));
    const Grammar any = Grammar::choice(options);
    const auto listed = [&](const Grammar& one, const Grammar& separator) {
      if (!plan_.options().several_calls) return one;
      return Grammar::sequence({one, Grammar::repeat(Grammar::sequence({separator, one}))});
    };
    const Grammar opening = Grammar::literal(opening_marker(form_));
    if (form_ == CallForm::llama3) return Grammar::sequence({maybe(opening), any});
    if (form_ == CallForm::mistral_list) {
      return Grammar::sequence({opening, one_of(std::vector{"[", " ["}), listed(any, text(", ")), text("]")});
    }
    if (is_mistral(form_)) return listed(Grammar::sequence({opening, any}), text(""));
    const Grammar tagged =
        Grammar::sequence({opening, maybe(text("\n")), any, maybe(text("\n")), text("{}", kCallClose)});
    // Templates differ in the white space that they teach around these calls.
    return Grammar::sequence({one_of(std::vector{"", " ", "\n"}), listed(tagged, line_breaks()), line_breaks()});
  }

 private:
  /// What stands between the markers that all tools share.
  Grammar call(const Tool& tool) {
    // This also finds the faults of the schema as a whole, for the XML form.
    const Grammar arguments = json_arguments(tool);
    if (form_ == CallForm::qwen_xml) return xml_function(tool);
    if (form_ == CallForm::mistral_args || form_ == CallForm::mistral_ids) {
      const Grammar id = form_ == CallForm::mistral_ids ? maybe(mistral_id()) : text("");
      return Grammar::sequence({Grammar::literal(tool.name), id, Grammar::literal(kArgs), arguments});
    }
    const std::string_view key = form_ == CallForm::llama3 ? "parameters" : "arguments";
    const Grammar id = form_ == CallForm::mistral_list ? maybe(json_id()) : text("");
    return Grammar::sequence({text(R"({{"name": {}, "{}": )", json_string(tool.name).value_or(tool.name), key),
                              arguments, id, Grammar::literal("}")});
  }

  static Grammar json_id() {
    const std::string schema = fmt::format(R"({{"type": "string", "maxLength": {}}})", kMistralIdLength);
    return Grammar::sequence({text(R"(, "id": )"), Grammar::json_schema(JsonValue::parse(schema, "a call's id"))});
  }

  Grammar json_arguments(const Tool& tool) {
    if (!tool.parameters) return counted(Grammar::literal("{}"));
    // Arguments are an object, whether or not the schema says so.
    const JsonValue object = JsonValue::parse(R"({"type": "object", "$ref": "#"})", tool.parameters->where());
    return counted(Grammar::json_schema(object, *tool.parameters));
  }

  Grammar xml_function(const Tool& tool) {
    std::vector<Grammar> parts = {text("{}{}>\n", kFunctionOpen, tool.name)};
    if (tool.parameters && tool.parameters->is_object()) add_xml_parameters(tool, parts);
    parts.push_back(Grammar::literal(kFunctionClose));
    return Grammar::sequence(parts);
  }

  void add_xml_parameters(const Tool& tool, std::vector<Grammar>& parts) {
    const JsonValue& root = *tool.parameters;
    for (const char* keyword : {"$ref", "allOf", "anyOf", "oneOf", "enum", "const"}) {
      if (const std::optional<JsonValue> found = root.child(keyword)) {
        fail<UnsupportedError>("{} cannot be enforced in this model's XML form of calls. List the properties directly.",
                               found->where());
      }
    }
    const auto names = root.get_or<std::vector<std::string>>("required", {});
    std::set<std::string> required(names.begin(), names.end());
    if (const std::optional<JsonValue> properties = root.child("properties")) {
      for (const auto& [key, schema] : properties->members()) {
        if (key.find_first_of(kKeyEnds) != std::string::npos) {
          fail<ValueError>("{} has a name that this model's XML form of calls cannot spell", schema.where());
        }
        const Grammar value = counted(xml_value(plan_.xml_parameter(tool.name, key), schema, root));
        const Grammar parameter = Grammar::sequence({text("{}{}>\n", kParameterOpen, key), value, text("\n")});
        parts.push_back(required.erase(key) > 0 ? parameter : maybe(parameter));
      }
    }
    if (!required.empty()) {
      fail<UnsupportedError>(R"({} requires "{}", which this model's XML form of calls needs to find in properties)",
                             root.where(), printable(*required.begin()));
    }
  }

  /// With its closing tag.
  static Grammar xml_value(const XmlParameter& parameter, const JsonValue& schema, const JsonValue& root) {
    if (parameter.is_bare() && parameter.words.empty()) return Grammar::text_through(kParameterCloseLine);
    std::vector<Grammar> options = {parameter.is_bare() ? one_of(parameter.words) : Grammar::json_schema(schema, root)};
    for (const std::string_view word : parameter.python_words()) options.push_back(Grammar::literal(word));
    return Grammar::sequence({Grammar::choice(options), Grammar::literal(kParameterCloseLine)});
  }

  /// Each part is within the limits by itself. This refuses too many of them before all are compiled.
  Grammar counted(Grammar part) {
    nodes_ += std::ssize(part.rules().nodes);
    if (++schemas_ > kMaxCallSchemas || nodes_ > grammar::kMaxNodes) {
      fail<LimitError>("tools is too large to hold a reply to: the limits are {} schemas and a grammar of {} nodes",
                       kMaxCallSchemas, grammar::kMaxNodes);
    }
    return part;
  }

  const ReplyPlan& plan_;
  CallForm form_;
  std::int64_t schemas_ = 0;
  std::int64_t nodes_ = 0;
};

}  // namespace

std::optional<Grammar> ReplyPlan::grammar() const {
  if (!is_constrained()) return std::nullopt;
  if (!options_.continued.empty()) {
    fail<UnsupportedError>(
        "continue_final_message cannot be used with response_format, or with a tool_choice that forces a call");
  }
  std::vector<Grammar> answers;
  if (!options_.tools.empty()) answers.push_back(CallGrammar(*this).calls());
  if (!options_.must_call) answers.push_back(*options_.content);
  Grammar answer = Grammar::choice(answers);
  if (start_ == ReplyStart::content) return answer;

  const Grammar reasoning = Grammar::sequence({Grammar::text_through(form_.reasoning_close), line_breaks()});
  if (start_ == ReplyStart::reasoning) return Grammar::sequence({reasoning, answer});
  return Grammar::sequence({maybe(Grammar::sequence({Grammar::literal(form_.reasoning_open), reasoning})), answer});
}

}  // namespace treadle
