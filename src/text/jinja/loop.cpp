#include "text/jinja/loop.h"

#include "base/fail.h"
#include "text/jinja/operators.h"

namespace treadle::jinja {

bool Loop::reaches(std::size_t count) {
  const Items& items = list_.items();
  if (!is_filtered_) return count <= items.size();
  while (accepted_.size() < count && examined_ < items.size()) {
    if (!hooks_.accepts) fail<UnsupportedError>("cannot look ahead in a loop that has ended");
    const std::size_t index = examined_++;
    if (hooks_.accepts(items[index])) accepted_.push_back(index);
  }
  return count <= accepted_.size();
}

std::size_t Loop::length() { return reaches(list_.length()) ? list_.length() : accepted_.size(); }

Value Loop::item(std::size_t index) const { return list_.items()[is_filtered_ ? accepted_[index] : index]; }

std::optional<Value> Loop::next() {
  Budget::spend();
  return reaches(position_ + 1) ? std::optional(item(position_++)) : std::nullopt;
}

void Loop::finish() { hooks_ = {}; }

Value Loop::call(Arguments& arguments) {
  if (!hooks_.recurse) fail<ValueError>("only a running loop that is marked 'recursive' can be called");
  const Value iterable = arguments.take("iterable");
  arguments.refuse_remaining("loop");
  return hooks_.recurse(iterable);
}

Value Loop::cycle(Arguments& arguments) const {
  const Items choices = arguments.take_remaining_positional();
  if (choices.empty()) fail<ValueError>("loop.cycle needs something to choose from");
  return choices[(position_ - 1) % choices.size()];
}

Value Loop::changed(Arguments& arguments) {
  const Value current = Value::sequence(arguments.take_remaining_positional());
  if (memory_ == nullptr) memory_ = &heap_.make_namespace();
  const std::optional<Value> previous = memory_->attribute({}, Text());
  memory_->set(Text(), current);
  return Value::boolean(!previous || !equal(*previous, current));
}

std::optional<Value> Loop::attribute(const Value& self, const Text& name) {
  const std::string_view wanted = name.view();
  if (wanted == "index") return Value::natural(position_);
  if (wanted == "index0") return Value::natural(position_ - 1);
  if (wanted == "first") return Value::boolean(position_ == 1);
  if (wanted == "last") return Value::boolean(!reaches(position_ + 1));
  if (wanted == "length") return Value::natural(length());
  if (wanted == "revindex") return Value::natural(length() - position_ + 1);
  if (wanted == "revindex0") return Value::natural(length() - position_);
  if (wanted == "depth") return Value::integer(depth_ + 1);
  if (wanted == "depth0") return Value::integer(depth_);
  if (wanted == "previtem" && position_ > 1) return item(position_ - 2);
  if (wanted == "nextitem" && reaches(position_ + 1)) return item(position_);
  // The functions capture `self` to keep this loop alive.
  if (wanted == "cycle") return make_function("cycle", [this, self](Arguments& given) { return cycle(given); }, self);
  if (wanted == "changed") {
    return make_function("changed", [this, self](Arguments& given) { return changed(given); }, self);
  }
  return std::nullopt;
}

}  // namespace treadle::jinja
