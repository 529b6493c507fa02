#include "text/jinja/globals.h"

#include <utility>

#include "base/fail.h"
#include "base/sizes.h"
#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"

namespace treadle::jinja {
namespace {

Value range(Arguments& arguments) {
  arguments.refuse_keywords("range");
  std::int64_t start = 0;
  std::int64_t stop = arguments.take("stop").as_integer();
  if (arguments.has_positional()) start = std::exchange(stop, arguments.take("stop").as_integer());
  const std::int64_t step = arguments.take_integer("step", 1);
  if (step == 0) fail<ValueError>("the step of a range cannot be zero");
  Items items;
  for (std::int64_t next = start; step > 0 ? next < stop : next > stop; next = checked_add(next, step).value_or(stop)) {
    if (items.size() == kMaxRangeItems) fail<LimitError>("a range has more than {} items", kMaxRangeItems);
    items.push_back(Value::integer(next));
  }
  return Value::sequence(std::move(items), Kind::range);
}

/// Takes what Python's dict() takes: a dict or a list of pairs, and then keywords.
Dict take_entries(Arguments& arguments) {
  Dict entries;
  if (arguments.has_positional()) {
    const Value source = arguments.take("mapping");
    source.require_defined();
    const Value pairs = source.is(Kind::dict) ? Value::sequence(source.as_dict().pairs()) : source.iterate();
    for (const Value& item : pairs.items()) {
      const Value pair = item.iterate();
      if (pair.length() != 2) fail<ValueError>("a dict is made of pairs, not of {} values each", pair.length());
      entries.set(pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [key, value] : arguments.take_remaining_keywords()) entries.set(key, value);
  return entries;
}

/// Returns a function that gives nothing the first time, and the separator after that.
Value joiner(Arguments& arguments) {
  const Value separator = arguments.take("sep", Text(", "));
  const auto next = [separator, used = false](Arguments&) mutable {
    return std::exchange(used, true) ? separator : Text();
  };
  return make_function("joiner", next, separator);
}

Value raise_exception(Arguments& arguments) {
  fail<ValueError>("the template refuses this conversation: {}", excerpt(to_text(arguments.take("message")).view()));
}

}  // namespace

Dict make_globals(Heap& heap, const std::tm& now) {
  Dict globals;
  const auto define = [&](std::string_view name, std::function<Value(Arguments&)> body) {
    globals.set(Text(name), make_function(name, std::move(body)));
  };
  define("dict", [](Arguments& arguments) { return Value::dict(take_entries(arguments)); });
  define("joiner", joiner);
  define("namespace", [&heap](Arguments& arguments) {
    Namespace& space = heap.make_namespace();
    for (const auto& [name, value] : take_entries(arguments)) space.set(name, value);
    return Heap::refer_to(space);
  });
  define("raise_exception", raise_exception);
  define("range", range);
  define("strftime_now", [&now](Arguments& arguments) { return format_time(arguments.take("format").as_text(), now); });
  return globals;
}

}  // namespace treadle::jinja
