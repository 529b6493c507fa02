#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/filters.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/jinja/tests.h"

namespace treadle::jinja {
namespace {

Value generator(Items items) { return Value::sequence(std::move(items), Kind::generator); }

/// A list of the results of `change` on each item.
template <class Change>
Items transform(const Value& iterable, const Change& change) {
  Items results;
  for (const Value list = iterable.iterate(); const Value& item : list.items()) {
    Budget::spend();
    results.push_back(change(item));
  }
  return results;
}

/// Follows an `attribute` argument, such as "function.name" or 0, into an item. None selects the item itself.
class Path {
 public:
  explicit Path(const Value& attribute, Value fallback = {}) : fallback_(std::move(fallback)) {
    if (!attribute.is_string()) {
      if (!attribute.is(Kind::none)) keys_.push_back(attribute);
      return;
    }
    for (const Text& part : split(attribute.as_text(), Text("."))) {
      const bool numeric = part.view().find_first_not_of("0123456789") == Text::kAbsent;
      const auto index = numeric ? parse_integer(part.view(), 10) : std::nullopt;
      keys_.push_back(index ? Value::integer(*index) : part);
    }
  }

  Value operator()(Value item) const {
    for (const Value& key : keys_) {
      Budget::spend();
      item = get_item(item, key);
      if (item.is(Kind::undefined) && !fallback_.is(Kind::none)) item = fallback_;
    }
    return item;
  }

 private:
  Items keys_;
  Value fallback_;
};

Value as_sort_key(const Value& value, bool case_sensitive) {
  return !case_sensitive && value.is_string() ? to_lower(value.as_text()) : value;
}

/// Takes the arguments `case_sensitive` and `attribute`.
Items take_sort_keys(const Value& list, Arguments& arguments) {
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const Path path(arguments.take("attribute", {}));
  return transform(list, [&](const Value& item) { return as_sort_key(path(item), case_sensitive); });
}

Value sorted_by(const Items& items, const Items& keys, bool descending) {
  Items sorted;
  for (const std::size_t index : sorted_order(keys, descending)) sorted.push_back(items[index]);
  return Value::sequence(std::move(sorted));
}

const Builtin& take_builtin(Arguments& arguments, std::string_view kind, const Builtin* (*find)(std::string_view)) {
  const Text name = arguments.take(kind).as_text();
  const Builtin* builtin = find(name.view());
  if (builtin == nullptr) fail<UnsupportedError>("unknown {} '{}'", kind, excerpt(name.view()));
  return *builtin;
}

Value no_item(std::string_view name) { return Value::undefined(Text(name), "was asked of an empty sequence"); }

Value length(const Value& self, Arguments& /*arguments*/) { return Value::natural(self.length()); }

Value to_list(const Value& self, Arguments& /*arguments*/) { return self.iterate(); }

Value first(const Value& self, Arguments& /*arguments*/) {
  if (self.is_string() && self.is_true()) return get_item(self.as_text(), Value::integer(0));
  const Value list = self.iterate(1);
  return list.is_true() ? list.items().front() : no_item("first");
}

Value last(const Value& self, Arguments& /*arguments*/) {
  if (self.length() == 0) return no_item("last");
  return get_item(self.is_string() ? self : self.iterate(), Value::integer(-1));
}

Value reverse(const Value& self, Arguments& /*arguments*/) {
  Value reversed = get_slice(self.is_string() ? self : self.iterate(), {}, {}, Value::integer(-1));
  return self.is_string() || self.is(Kind::generator) ? reversed : generator(reversed.items());
}

Value items(const Value& self, Arguments& /*arguments*/) {
  return generator(self.is(Kind::undefined) ? Items() : self.as_dict().pairs());
}

Value joined(const Value& self, Arguments& arguments) {
  const Text separator = to_text(arguments.take("d", Text()));
  Texts parts;
  for (const Value& item : transform(self, Path(arguments.take("attribute", {})))) parts.push_back(to_text(item));
  return join(parts, separator);
}

Value sum(const Value& self, Arguments& arguments) {
  const Path path(arguments.take("attribute", {}));
  Value total = arguments.take("start", Value::integer(0));
  if (total.is_string()) fail<ValueError>("sum cannot add strings; use join");
  for (const Value& item : transform(self, path)) total = add(total, item);
  return total;
}

Value map(const Value& self, Arguments& arguments) {
  Arguments rest = arguments.take_remaining();
  if (!self.is_true()) return generator({});
  if (!rest.has_positional()) {
    const Value attribute = rest.take("attribute");
    const Path path(attribute, rest.take("default", {}));
    rest.refuse_remaining("map");
    return generator(transform(self, path));
  }
  const Builtin& filter = take_builtin(rest, "filter", find_filter);
  return generator(transform(self, [&](const Value& item) { return filter(item, rest); }));
}

/// Keeps the items for which a test of the item, or of an attribute of it, gives `Wanted`.
template <bool Wanted, bool ByAttribute>
Value select(const Value& self, Arguments& arguments) {
  Arguments rest = arguments.take_remaining();
  if (!self.is_true()) return generator({});
  const Path path(ByAttribute ? rest.take("attribute") : Value());
  const Builtin* test = rest.has_positional() ? &take_builtin(rest, "test", find_test) : nullptr;
  Items kept;
  for (const Value list = self.iterate(); const Value& item : list.items()) {
    Budget::spend();
    if ((test != nullptr ? (*test)(path(item), rest) : path(item)).is_true() == Wanted) kept.push_back(item);
  }
  return generator(std::move(kept));
}

Value sort(const Value& self, Arguments& arguments) {
  const bool descending = arguments.take_flag("reverse");
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const Value attribute = arguments.take("attribute", {});
  MeteredVector<Path> paths;
  if (attribute.is_string()) {
    for (const Text& name : split(attribute.as_text(), Text(","))) paths.emplace_back(name);
  } else {
    paths.emplace_back(attribute);
  }
  const auto key_of = [&](const Value& item) {
    Items key;
    for (const Path& path : paths) key.push_back(as_sort_key(path(item), case_sensitive));
    return Value::sequence(std::move(key));
  };
  const Value list = self.iterate();
  return sorted_by(list.items(), transform(list, key_of), descending);
}

Value sort_entries(const Value& self, Arguments& arguments) {
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const Text by = arguments.take("by", Text("key")).as_text();
  if (by.view() != "key" && by.view() != "value") fail<ValueError>("dictsort sorts by 'key' or 'value'");
  Items keys;
  for (const auto& [key, value] : self.as_dict()) {
    keys.push_back(as_sort_key(by.view() == "key" ? key : value, case_sensitive));
  }
  return sorted_by(self.as_dict().pairs(), keys, arguments.take_flag("reverse"));
}

template <bool (*Precedes)(const Value&, const Value&)>
Value extreme(const Value& self, Arguments& arguments) {
  const Value list = self.iterate();
  const Items keys = take_sort_keys(list, arguments);
  if (keys.empty()) return no_item("min or max");
  return list.items()[static_cast<std::size_t>(std::min_element(keys.begin(), keys.end(), Precedes) - keys.begin())];
}

Value unique(const Value& self, Arguments& arguments) {
  const Value list = self.iterate();
  const Items keys = take_sort_keys(list, arguments);
  Dict seen;
  Items kept;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    seen.set(keys[index], {});
    if (seen.size() > kept.size()) kept.push_back(list.items()[index]);
  }
  return generator(std::move(kept));
}

Value batch(const Value& self, Arguments& arguments) {
  const std::int64_t given_size = arguments.take("linecount").as_integer();
  if (given_size < 1) fail<ValueError>("a batch needs at least one item");
  const auto size = static_cast<std::size_t>(given_size);
  const Value fill = arguments.take("fill_with", {});
  Items batches;
  Items current;
  for (const Value list = self.iterate(); const Value& item : list.items()) {
    current.push_back(item);
    if (current.size() == size) batches.push_back(Value::sequence(std::exchange(current, {})));
  }
  if (!current.empty()) {
    check_item_count(fill.is(Kind::none) ? 0 : size);
    if (!fill.is(Kind::none)) current.resize(size, fill);
    batches.push_back(Value::sequence(std::move(current)));
  }
  return generator(std::move(batches));
}

constexpr Builtin kSequenceFilters[] = {
    {"batch", batch},
    {"count", length},
    {"dictsort", sort_entries},
    {"first", first},
    {"items", items},
    {"join", joined},
    {"last", last},
    {"length", length},
    {"list", to_list},
    {"map", map},
    {"max", extreme<greater>},
    {"min", extreme<less>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"reverse", reverse},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
};

}  // namespace

const Builtin* find_sequence_filter(std::string_view name) { return find_builtin(kSequenceFilters, name); }

}  // namespace treadle::jinja
