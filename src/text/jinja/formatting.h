#pragma once

#include <ctime>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

// Python's three kinds of format string.

namespace treadle::jinja {

/// `pattern % operand`, where a tuple holds several operands and a dict named ones.
Value format_with_percent(const Value& pattern, const Value& operand);

/// `pattern.format(...)`.
Value format_with_braces(const Value& pattern, Arguments& arguments);

/// strftime() for a time without a zone, with English names whatever the locale.
Text format_time(const Text& pattern, const std::tm& time);

}  // namespace treadle::jinja
