#pragma once

// How a command declares its options. This keeps the parser's header, which is slow to compile, in one file.

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/ascii.h"
#include "treadle/error.h"

namespace treadle::cli {

/// A command line that makes no sense. The program ends with status 2.
class UsageError : public Error {
  using Error::Error;
};

/// The values that a number may take, ends included.
template <class Number>
struct Range {
  Number least = std::numeric_limits<Number>::lowest();
  Number most = std::numeric_limits<Number>::max();
};

/// The number that all of `text` spells. Throws UsageError. For int, std::int64_t, std::uint64_t and float.
template <class Number>
Number parse_number(std::string_view text, Range<Number> range = {});

struct Option {
  /// Such as "-t,--threads". A name with no dash is a positional argument.
  std::string names;
  /// What the help calls the value, such as "N". Empty for a flag, which takes none.
  std::string value_name;
  std::string help;
  /// Called with each value given; a flag that is on gets an empty one. Any Error that it throws is bad usage.
  std::function<void(const std::string&)> take;

  bool required = false;
  bool repeatable = false;
  /// An environment variable that stands in for the option when the command line lacks it.
  std::string variable;
  /// Another program's spellings: a flag of several letters after one dash, such as "-np", and a variable that counts
  /// if `variable` is not set.
  std::string foreign_flag;
  std::string foreign_variable;
};

/// The options of one command. They take effect in the order declared, and a target keeps its value if its option is
/// not given. The reference that each function returns is good until the next call.
class Options {
 public:
  Option& add(Option option) { return options_.emplace_back(std::move(option)); }

  /// A required positional argument.
  Option& argument(std::string_view name, std::string& target, std::string_view help);

  Option& flag(std::string_view names, bool& target, std::string_view help);

  /// Hands each value to `take`.
  Option& value(std::string_view names, std::string_view value_name, std::string_view help,
                std::function<void(const std::string&)> take);

  /// `Target` is std::string or an optional one.
  template <class Target>
  Option& text(std::string_view names, std::string_view value_name, Target& target, std::string_view help) {
    return value(names, value_name, help, [&target](const std::string& given) { target = given; });
  }

  /// Sets `target` to what `parse` makes of the value.
  template <class Target, class Parse>
  Option& parsed(std::string_view names, std::string_view value_name, Target& target, Parse parse,
                 std::string_view help) {
    return value(names, value_name, help, [&target, parse](const std::string& given) { target = parse(given); });
  }

  /// Any other value is refused, with the list.
  Option& choice(std::string_view names, std::vector<std::string> choices, std::string& target, std::string_view help);

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Option& number(std::string_view names, Number& target, Range<Number> range, std::string_view help) {
    return value(names, "N", help, [&target, range](const std::string& given) { target = parse_number(given, range); });
  }

  template <class Number>
  Option& number(std::string_view names, std::optional<Number>& target, Range<Number> range, std::string_view help) {
    return value(names, "N", help, [&target, range](const std::string& given) { target = parse_number(given, range); });
  }

  /// One that has been declared, by all of its names.
  Option& named(std::string_view names);

  /// Takes back one that the command would ignore, so that it is refused.
  void remove(std::string_view names);

  const std::vector<Option>& all() const { return options_; }

 private:
  std::vector<Option> options_;
};

}  // namespace treadle::cli
