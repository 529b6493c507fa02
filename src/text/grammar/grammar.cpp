#include "text/grammar/grammar.h"

#include <ranges>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "text/grammar/automaton.h"
#include "text/grammar/schema_rules.h"
#include "text/grammar/strings.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

using grammar::kReturn;
using grammar::NodeId;
using grammar::Rules;

std::string_view checked_utf8(std::string_view text) {
  if (utf8::valid_length(text) < text.size()) fail<ValueError>("a grammar's text is not UTF-8: {}", printable(text));
  return text;
}

}  // namespace

Grammar::Grammar(Rules rules) : rules_(std::make_shared<const Rules>(std::move(rules))) {}

Grammar Grammar::json_object() { return json_schema(JsonValue::parse(R"({"type": "object"})", "JSON mode")); }

Grammar Grammar::json_schema(const JsonValue& schema) { return json_schema(schema, schema); }

Grammar Grammar::json_schema(const JsonValue& schema, const JsonValue& root) {
  return Grammar(grammar::schema_rules(grammar::Schemas(schema, root)));
}

Grammar Grammar::literal(std::string_view text) {
  Rules rules;
  rules.start = rules.text(checked_utf8(text), kReturn, true);
  return Grammar(std::move(rules));
}

Grammar Grammar::text_through(std::string_view end) {
  if (end.empty()) fail<ValueError>("free text in a grammar needs something to end it");
  Rules rules;
  rules.start = grammar::text_through_rule(rules, checked_utf8(end));
  return Grammar(std::move(rules));
}

Grammar Grammar::sequence(const std::vector<Grammar>& parts) {
  Rules rules;
  rules.start = kReturn;
  for (const Grammar& part : std::views::reverse(parts)) {
    rules.start = rules.call(rules.include(part.rules()), rules.start);
  }
  return Grammar(std::move(rules));
}

Grammar Grammar::choice(const std::vector<Grammar>& options) {
  if (options.empty()) fail<ValueError>("a choice in a grammar needs at least one option");
  Rules rules;
  std::vector<NodeId> starts;
  for (const Grammar& option : options) starts.push_back(rules.include(option.rules()));
  rules.start = rules.either(std::move(starts));
  return Grammar(std::move(rules));
}

Grammar Grammar::repeat(const Grammar& part) {
  if (grammar::Automaton automaton(part.rules()); automaton.is_complete(automaton.start())) {
    fail<ValueError>("a grammar cannot repeat a part that may be empty");
  }
  Rules rules;
  rules.start = rules.add();
  const NodeId once_more = rules.call(rules.include(part.rules()), rules.start);
  rules.nodes[rules.start].jumps = {kReturn, once_more};
  return Grammar(std::move(rules));
}

}  // namespace treadle
