#include "text/jinja/methods.h"

#include <algorithm>

#include "base/fail.h"
#include "text/jinja/dict.h"
#include "text/jinja/operators.h"

namespace treadle::jinja {
namespace {

class BoundMethod : public Object {
 public:
  BoundMethod(const Builtin& method, Value self) : method_(method), self_(std::move(self)) {}

  std::string_view type_name() const override { return "method"; }
  bool is_callable() const override { return true; }

  Value call(Arguments& arguments) override {
    const std::string_view name = method_.name;
    if (name != "split" && name != "rsplit" && name != "splitlines" && name != "format")
      arguments.refuse_keywords(name);
    return method_(self_, arguments.take_remaining());
  }

 private:
  const Builtin& method_;
  Value self_;
};

Value copy(const Value& self, Arguments& /*arguments*/) { return self; }

Value get(const Value& self, Arguments& arguments) {
  const Value* found = self.as_dict().find(arguments.take("key"));
  const Value fallback = arguments.take("default", {});
  return found != nullptr ? *found : fallback;
}

Value keys(const Value& self, Arguments& /*arguments*/) {
  return Value::sequence(self.iterate().items(), Kind::dict_keys);
}

Value values(const Value& self, Arguments& /*arguments*/) {
  Items result;
  for (const auto& entry : self.as_dict()) result.push_back(entry.value);
  return Value::sequence(std::move(result), Kind::dict_values);
}

Value items(const Value& self, Arguments& /*arguments*/) {
  return Value::sequence(self.as_dict().pairs(), Kind::dict_items);
}

Value count(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("value");
  return Value::integer(
      std::count_if(self.items().begin(), self.items().end(), [&](const Value& item) { return equal(item, wanted); }));
}

Value index(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("value");
  for (std::size_t position = 0; position < self.length(); ++position) {
    if (equal(self.items()[position], wanted)) return Value::natural(position);
  }
  fail<ValueError>("index() did not find the value in the {}", self.type_name());
}

constexpr Builtin kDictMethods[] = {{"copy", copy}, {"get", get}, {"items", items}, {"keys", keys}, {"values", values}};
constexpr Builtin kSequenceMethods[] = {{"copy", copy}, {"count", count}, {"index", index}};

constexpr std::string_view kDictMutators[] = {"clear", "pop", "popitem", "setdefault", "update"};
constexpr std::string_view kListMutators[] = {"append", "clear",  "extend",  "insert",
                                              "pop",    "remove", "reverse", "sort"};

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

std::optional<Value> find_method(const Value& self, const Text& name) {
  if ((self.is(Kind::dict) && is_among(name.view(), kDictMutators)) ||
      (self.is(Kind::list) && is_among(name.view(), kListMutators))) {
    return Value::undefined(name, "would change a list or a dict, which a chat template may not do");
  }
  const Builtin* method = nullptr;
  if (self.is(Kind::dict)) method = find_builtin(kDictMethods, name.view());
  if (self.is_indexed()) method = find_builtin(kSequenceMethods, name.view());
  if (self.is_string()) method = find_string_method(name.view());
  if (method == nullptr) return std::nullopt;
  return Value::object(make_metered<BoundMethod>(*method, self), self);
}

}  // namespace treadle::jinja
