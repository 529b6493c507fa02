#pragma once

#include <cstddef>
#include <functional>

#include "text/jinja/objects.h"
#include "text/jinja/value.h"

namespace treadle::jinja {

/// The state of a `for` loop, which is also its variable `loop`.
class Loop : public Object {
 public:
  /// What the loop needs of its statement, and has only for as long as that runs.
  struct Hooks {
    /// The loop's `if`. An item is put to it as late as possible, since the body may change the answer.
    std::function<bool(const Value& item)> accepts;
    /// Renders a recursive loop over other items.
    std::function<Value(const Value& iterable)> recurse;
  };

  Loop(Value list, int depth, Hooks hooks, Heap& heap)
      : list_(std::move(list)), depth_(depth), hooks_(std::move(hooks)), heap_(heap) {}

  /// Moves to the next item, or returns nothing at the end.
  std::optional<Value> next();

  /// Drops the hooks, since a template can keep `loop` in a namespace.
  void finish();

  std::string_view type_name() const override { return "loop"; }
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override;
  std::optional<Value> attribute(const Value& self, const Text& name) override;

 private:
  /// Whether the loop has at least this many items.
  bool reaches(std::size_t count);
  std::size_t length();
  Value item(std::size_t index) const;
  Value cycle(Arguments& arguments) const;
  Value changed(Arguments& arguments);

  Value list_;
  int depth_;
  Hooks hooks_;
  Heap& heap_;
  /// The current item's number, from 1.
  std::size_t position_ = 0;
  /// With a condition, the indices of the items that have met it, and how many have been put to it.
  bool is_filtered_ = static_cast<bool>(hooks_.accepts);
  MeteredVector<std::size_t> accepted_;
  std::size_t examined_ = 0;
  /// Holds what changed() saw last, which might be the loop itself.
  Namespace* memory_ = nullptr;
};

}  // namespace treadle::jinja
