#include "text/grammar/schema_rules.h"

#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "text/grammar/alternatives.h"
#include "text/grammar/strings.h"

namespace treadle::grammar {
namespace {

template <class Key, class Make>
NodeId made_once(std::map<Key, NodeId>& made, const Key& key, const Make& make) {
  const auto known = made.find(key);
  return known != made.end() ? known->second : made.emplace(key, make()).first->second;
}

/// Nothing, one space, or a line break and an indent.
NodeId space_rule(Rules& rules) {
  const NodeId indent = rules.loop({0, kMaxIndent}, kReturn);
  const NodeId blank = rules.any_byte_of(" \t", indent);
  rules.nodes[indent].inner = blank;
  return rules.either({kReturn, rules.text(" ", kReturn), rules.text("\n", indent)});
}

/// Why no value has this shape, given that it needs no other value.
std::string_view contradiction(const Shape& shape) {
  if ((shape.types & kString) != 0) return "minLength and maxLength leave no string";
  if ((shape.types & kNumber) != 0) return "minimum and maximum leave no number that can be written";
  if ((shape.types & kArray) != 0) return "minItems and maxItems leave no array";
  return "the schema is false, or type, enum and const leave no value";
}

class Compiler {
 public:
  explicit Compiler(const Schemas& schemas) : schemas_(schemas), alternatives_(schemas), space_(space_rule(rules_)) {}

  Rules compile() && {
    rules_.start = value({schemas_.top()});
    for (; !unbuilt_.empty(); unbuilt_.pop_front()) {
      const auto& [all, rule] = *unbuilt_.front();
      std::vector<NodeId> options;
      for (const Conjunction& option : alternatives_.of(all)) {
        options.push_back(made_once(options_, option, [&] { return alternative(option); }));
      }
      rules_.nodes[rule].jumps = options;
      if (!all.empty()) causes_[rule] = {all.front(), "enum, anyOf or oneOf is empty", std::move(options)};
    }
    for (SchemaId id = 0; id < schemas_.size(); ++id) alternatives_.check_exclusive(id);
    if (const std::vector<bool> alive = rules_.prune(); !alive[rules_.start]) fail_unsatisfiable(alive);
    return std::move(rules_);
  }

 private:
  /// What to say of a rule if it turns out to match nothing: one of the rules that it needs is at fault, or else it is.
  struct Cause {
    SchemaId schema = 0;
    std::string_view reason;
    std::vector<NodeId> needs;
  };

  [[noreturn]] void fail_unsatisfiable(const std::vector<bool>& alive) const {
    std::vector<bool> seen(alive.size());
    for (NodeId rule = rules_.start;;) {
      const Cause& cause = causes_.at(rule);
      const auto dead = std::ranges::find_if(cause.needs, [&](NodeId need) { return !alive[need]; });
      if (dead == cause.needs.end() || seen[rule]) {
        fail<ValueError>("nothing satisfies the schema: at {}, {}", schemas_.where(cause.schema),
                         seen[rule] ? "required or minItems makes a value hold another without end" : cause.reason);
      }
      seen[rule] = true;
      rule = *dead;
    }
  }

  /// The rule for a value that matches all of these. It is built later, so it can be part of itself.
  NodeId value(Conjunction all) {
    const auto [entry, is_new] = values_.try_emplace(std::move(all));
    if (is_new) {
      entry->second = rules_.add();
      unbuilt_.push_back(&*entry);
    }
    return entry->second;
  }

  bool lists_properties(const Conjunction& all) const {
    return std::ranges::any_of(all, [&](SchemaId id) { return schemas_[id].lists_properties; });
  }

  NodeId alternative(const Conjunction& all) {
    const Shape shape = alternatives_.shape(all);
    // Whoever lists properties and names no type wants an object.
    const Types types = shape.types == kAnyType && lists_properties(all) ? kObject : shape.possible_types();
    const auto has = [&](Types wanted) { return (types & wanted) != 0; };
    std::vector<NodeId> options;
    std::vector<NodeId> needs;
    if (has(kNull)) options.push_back(rules_.text("null", kReturn));
    if (has(kTrue)) options.push_back(rules_.text("true", kReturn));
    if (has(kFalse)) options.push_back(rules_.text("false", kReturn));
    if (has(kNumber)) options.push_back(number(shape));
    if (has(kString)) options.push_back(string(all, shape));
    if (has(kArray)) options.push_back(array(all, shape.items, needs));
    if (has(kObject)) options.push_back(object(all, needs));
    const NodeId rule = rules_.either(std::move(options));
    if (!all.empty()) causes_[rule] = {all.front(), contradiction(shape), std::move(needs)};
    return rule;
  }

  NodeId number(const Shape& shape) {
    if (shape.constant != nullptr) return rules_.text(*shape.constant, kReturn);
    const bool integers_only = (shape.types & kFraction) == 0;
    return made_once(numbers_, {shape.interval.low, shape.interval.high, integers_only},
                     [&] { return number_rule(rules_, shape.interval, integers_only); });
  }

  NodeId string(const Conjunction& all, const Shape& shape) {
    std::optional<SchemaId> formatted;
    for (const SchemaId id : all) {
      if (!schemas_[id].format) continue;
      if (shape.length != Count{} || (formatted && schemas_[*formatted].format != schemas_[id].format)) {
        fail<UnsupportedError>("{} is a keyword that cannot be enforced beside a length, a constant or another format",
                               schemas_.where(id, "format"));
      }
      formatted = id;
    }
    if (shape.constant != nullptr) return rules_.text(*shape.constant, kReturn);
    if (!formatted) return string_of(shape.length);
    const std::string& format = *schemas_[*formatted].format;
    return made_once(formats_, format, [&] {
      if (const std::optional<NodeId> rule = format_rule(rules_, format)) return *rule;
      fail<UnsupportedError>(R"({} is a keyword that cannot be enforced for "{}", only for {})",
                             schemas_.where(*formatted, "format"), format, kFormats);
    });
  }

  NodeId string_of(Count length) {
    return made_once(strings_, length, [&] { return string_rule(rules_, length); });
  }

  NodeId spaced(NodeId next) { return rules_.call(space_, next); }
  NodeId comma(NodeId next) { return rules_.text(",", spaced(next)); }
  NodeId colon(NodeId next) { return rules_.text(":", rules_.either({next, rules_.text(" ", next)})); }

  NodeId array(const Conjunction& all, Count count, std::vector<NodeId>& needs) {
    std::int64_t prefix = 0;
    for (const SchemaId id : all) prefix = std::max(prefix, std::ssize(schemas_[id].prefix_items));
    const NodeId bracket = rules_.text("]", kReturn);
    const NodeId close = spaced(bracket);

    // The first item after the prefix comes before the loop, so that the loop is reached only if there can be one.
    const std::int64_t unrolled = std::min(prefix + 1, count.most);
    NodeId after_item = close;
    if (count.most > unrolled) {
      const std::int64_t most = count.most == kUnbounded ? kUnbounded : count.most - unrolled;
      after_item = rules_.loop({std::max<std::int64_t>(count.least - unrolled, 0), most}, close);
      const NodeId another = comma(rules_.call(value(alternatives_.item(all, prefix)), after_item));
      rules_.nodes[after_item].inner = another;
    }
    NodeId item = kNowhere;
    for (std::int64_t index = unrolled - 1; index >= 0; --index) {
      const NodeId rule = value(alternatives_.item(all, index));
      if (index < count.least) needs.push_back(rule);
      item = rules_.call(rule, after_item);
      after_item = rules_.either({comma(item), index >= count.least ? close : kNowhere});
    }
    return rules_.text("[", spaced(rules_.either({item, count.least == 0 ? bracket : kNowhere})));
  }

  /// Those that are listed, and then those that are only required.
  std::vector<Spelling> names_in_order(const Conjunction& all, const std::vector<Spelling>& required) {
    std::vector<Spelling> names;
    for (const SchemaId id : all) names.insert(names.end(), schemas_[id].names.begin(), schemas_[id].names.end());
    names.insert(names.end(), required.begin(), required.end());
    alternatives_.spend(names.size());
    std::unordered_set<Spelling> seen;
    std::erase_if(names, [&](Spelling name) { return !seen.insert(name).second; });
    return names;
  }

  /// One or more properties of other names. There are none if the schema lists its properties and is silent on others.
  NodeId other_properties(const Conjunction& all, const std::vector<Spelling>& names, NodeId close) {
    const Conjunction others = alternatives_.property(all, nullptr);
    if (others.empty() ? lists_properties(all) : alternatives_.shape(others).types == 0) return kNowhere;
    std::vector<std::string_view> taken;
    for (const Spelling name : names) {
      alternatives_.spend(name->size());
      taken.emplace_back(*name);
    }
    const NodeId key = taken.empty() ? string_of({}) : other_string_rule(rules_, taken);
    const NodeId after_value = rules_.add();
    const NodeId property = rules_.call(key, colon(rules_.call(value(others), after_value)));
    const NodeId another = comma(property);
    rules_.nodes[after_value].jumps = {another, close};
    return property;
  }

  NodeId object(const Conjunction& all, std::vector<NodeId>& needs) {
    const std::vector<Spelling> required = alternatives_.required(all);
    const std::unordered_set<Spelling> is_required(required.begin(), required.end());
    const std::vector<Spelling> names = names_in_order(all, required);
    const NodeId brace = rules_.text("}", kReturn);
    NodeId close = spaced(brace);

    // The properties that may come next. Before a required one, the object can neither close nor skip ahead.
    NodeId rest = other_properties(all, names, close);
    for (const Spelling name : std::views::reverse(names)) {
      const NodeId rule = value(alternatives_.property(all, name));
      const NodeId property = rules_.text(*name, colon(rules_.call(rule, rules_.either({comma(rest), close}))));
      if (is_required.contains(name)) {
        needs.push_back(rule);
        close = kNowhere;
        rest = property;
      } else {
        rest = rules_.either({property, rest});
      }
    }
    return rules_.text("{", spaced(rules_.either({rest, required.empty() ? brace : kNowhere})));
  }

  const Schemas& schemas_;
  Alternatives alternatives_;
  Rules rules_;
  NodeId space_;

  std::map<Conjunction, NodeId> values_;
  std::deque<const std::pair<const Conjunction, NodeId>*> unbuilt_;
  std::map<Conjunction, NodeId> options_;
  std::map<std::tuple<Number, Number, bool>, NodeId> numbers_;
  std::map<Count, NodeId> strings_;
  std::map<std::string, NodeId> formats_;
  std::unordered_map<NodeId, Cause> causes_;
};

}  // namespace

Rules schema_rules(const Schemas& schemas) { return Compiler(schemas).compile(); }

}  // namespace treadle::grammar
