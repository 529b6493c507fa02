#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "text/jinja/value.h"

// Python's conversions of numbers. An integer past 64 bits is a LimitError.

namespace treadle::jinja {

/// As int(text, base) reads it, with a sign, underscores and a prefix such as 0x. Base 0 goes by the prefix.
std::optional<std::int64_t> parse_integer(std::string_view text, std::int64_t base);

/// As float(text) reads it.
std::optional<double> parse_real(std::string_view text);

/// The integer nearest to `number` on the side of zero.
Value truncate(double number);

Value absolute(const Value& number);

/// To `digits` decimal places, with ties to even.
Value round(const Value& number, std::int64_t digits);

}  // namespace treadle::jinja
