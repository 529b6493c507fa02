#include "cli/options.h"

#include <algorithm>
#include <charconv>
#include <type_traits>

#include "base/fail.h"

namespace treadle::cli {

template <class Number>
Number parse_number(std::string_view text, Range<Number> range) {
  Number number{};

  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = status == std::errc() && end == text.data() + text.size();
  if (is_whole && number >= range.least && number <= range.most) return number;

  const char* const kind = std::is_integral_v<Number> ? "whole number" : "number";
  if (range.most != Range<Number>().most) {
    fail<UsageError>("\"{}\" is not a {} from {} to {}", text, kind, range.least, range.most);
  }
  if (status == std::errc::result_out_of_range) fail<UsageError>("\"{}\" is out of range", text);
  if (range.least != Range<Number>().least || std::is_unsigned_v<Number>) {
    fail<UsageError>("\"{}\" is not a {} of at least {}", text, kind, range.least);
  }
  fail<UsageError>("\"{}\" is not a {}", text, kind);
}

template int parse_number(std::string_view, Range<int>);
template std::int64_t parse_number(std::string_view, Range<std::int64_t>);
template std::uint64_t parse_number(std::string_view, Range<std::uint64_t>);
template float parse_number(std::string_view, Range<float>);

Option& Options::named(std::string_view names) {
  const auto found = std::ranges::find(options_, names, &Option::names);
  if (found == options_.end()) fail<ValueError>("no option is declared as {}", names);
  return *found;
}

void Options::remove(std::string_view names) { options_.erase(options_.begin() + (&named(names) - options_.data())); }

Option& Options::argument(std::string_view name, std::string& target, std::string_view help) {
  Option& option = text(name, "TEXT", target, help);
  option.required = true;
  return option;
}

Option& Options::flag(std::string_view names, bool& target, std::string_view help) {
  return value(names, "", help, [&target](const std::string&) { target = true; });
}

Option& Options::value(std::string_view names, std::string_view value_name, std::string_view help,
                       std::function<void(const std::string&)> take) {
  return add({std::string(names), std::string(value_name), std::string(help), std::move(take)});
}

Option& Options::choice(std::string_view names, std::vector<std::string> choices, std::string& target,
                        std::string_view help) {
  std::string listed;
  for (const std::string& choice : choices) listed += (listed.empty() ? "" : "|") + choice;
  return value(names, listed, help, [&target, listed, choices = std::move(choices)](const std::string& given) {
    if (std::find(choices.begin(), choices.end(), given) == choices.end()) {
      fail<UsageError>("\"{}\" is not one of {}", given, listed);
    }
    target = given;
  });
}

}  // namespace treadle::cli
