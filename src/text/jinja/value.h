#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/budget.h"
#include "text/jinja/text.h"

namespace treadle::jinja {

class Arguments;
class Dict;
class Object;
class Value;

using Items = MeteredVector<Value>;

/// The Python types that a template can tell apart.
enum class Kind : std::uint8_t {
  undefined,
  none,
  boolean,
  integer,
  /// From 2^63 to 2^64 - 1, as in a JSON schema's bounds. It prints and compares, but takes no part in arithmetic.
  large_integer,
  real,
  string,
  /// A string that has passed through `safe` or `escape`. Adding a plain string to it escapes that one.
  markup,
  list,
  tuple,
  range,
  dict_keys,
  dict_values,
  dict_items,
  /// What `map`, `select` and their kin return: always true, of no known length, and empty once read.
  generator,
  dict,
  object,
};

/// A value in a template, cheap to copy. Containers never change and know how deep they nest, so they form no cycles,
/// and recursion over them, their destructors' included, is bounded.
class Value {
 public:
  /// None.
  Value() = default;
  Value(Text text) : kind_(Kind::string), text_(std::move(text)) {}  // NOLINT(*-explicit-*)

  static Value boolean(bool value);
  static Value integer(std::int64_t value);
  static Value natural(std::uint64_t value);
  static Value real(double value);
  static Value markup(Text text);
  static Value sequence(Items items, Kind kind = Kind::list);
  static Value dict(Dict entries);
  /// `held` is the deepest value that the object owns.
  static Value object(std::shared_ptr<Object> object, const Value& held);
  /// Using it is an error that says "`name` `complaint`". The complaint is a literal.
  static Value undefined(Text name, const char* complaint = "is undefined");

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  /// Booleans count, as in Python.
  bool is_integer() const { return kind_ >= Kind::boolean && kind_ <= Kind::large_integer; }
  bool is_number() const { return kind_ >= Kind::boolean && kind_ <= Kind::real; }
  bool is_string() const { return kind_ == Kind::string || kind_ == Kind::markup; }
  /// A list, a tuple or a range.
  bool is_indexed() const { return kind_ >= Kind::list && kind_ <= Kind::range; }
  bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::generator; }
  bool is_iterable() const { return kind_ == Kind::undefined || (kind_ >= Kind::string && kind_ <= Kind::dict); }
  bool is_true() const;
  /// Python's `is`.
  bool is_same_as(const Value& other) const;
  std::string_view type_name() const;

  // Each of these is a ValueError for a value of another type.
  std::int64_t as_integer() const;
  /// Exact for every number.
  long double as_number() const;
  double as_real() const { return static_cast<double>(as_number()); }
  const Text& as_text() const;
  const Items& items() const;
  const Dict& as_dict() const;
  Object& as_object() const;

  /// A list of what a loop over this value visits, up to `limit` of them if it is a generator.
  Value iterate(std::size_t limit = kMaxItems) const;
  std::size_t length() const;

  /// `text` as markup if this value is markup, and as a plain string otherwise.
  Value with_text(Text text) const { return is(Kind::markup) ? markup(std::move(text)) : Value(std::move(text)); }

  /// Throws the ValueError of an undefined value, if this is one.
  void require_defined() const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  struct Sequence;

  explicit Value(Kind kind) : kind_(kind) {}
  void hold(const Value& part);

  Kind kind_ = Kind::none;
  int nesting_ = 0;
  union {
    std::int64_t integer_ = 0;
    double real_;
    const char* complaint_;
  };
  Text text_;
  std::shared_ptr<void> payload_;
};

/// A value with behaviour of its own: a function, a macro, a loop or a namespace.
class Object {
 public:
  Object() = default;
  virtual ~Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  virtual std::string_view type_name() const = 0;
  virtual bool is_callable() const { return false; }
  virtual Value call(Arguments& arguments);
  /// `self` is this object.
  virtual std::optional<Value> attribute(const Value& self, const Text& name);
};

/// Throws a LimitError unless a list or a dict may be this long.
void check_item_count(std::size_t count);

/// Text fit for an error message: on one line, and cut short if it is long.
std::string excerpt(std::string_view text);

}  // namespace treadle::jinja
