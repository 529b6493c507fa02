#include "text/jinja/objects.h"

#include "base/fail.h"

namespace treadle::jinja {
namespace {

class Function : public Object {
 public:
  Function(std::string_view name, std::function<Value(Arguments&)> body) : name_(name), body_(std::move(body)) {}

  std::string_view type_name() const override { return "function"; }
  bool is_callable() const override { return true; }

  Value call(Arguments& arguments) override {
    Value result = body_(arguments);
    arguments.refuse_remaining(name_);
    return result;
  }

 private:
  std::string_view name_;
  std::function<Value(Arguments&)> body_;
};

}  // namespace

Value make_function(std::string_view name, std::function<Value(Arguments&)> body, const Value& held) {
  return Value::object(make_metered<Function>(name, std::move(body)), held);
}

std::optional<Value> Namespace::attribute(const Value& /*self*/, const Text& name) {
  const Value* found = attributes_.find(name);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

void Namespace::set(const Value& name, Value value) {
  if (name.is_string() && name.as_text().view().starts_with('_')) {
    fail<ValueError>("'{}' cannot be in a namespace, as it starts with an underscore", excerpt(name.as_text().view()));
  }
  attributes_.set(name, std::move(value));
}

Value Heap::refer_to(Namespace& owned) { return Value::object({std::shared_ptr<void>(), &owned}, {}); }

}  // namespace treadle::jinja
