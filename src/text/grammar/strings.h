#pragma once

// Rules for text: JSON's strings, and free text up to a marker. All of them read well-formed UTF-8 only.

#include <optional>
#include <span>
#include <string_view>

#include "text/grammar/rules.h"

namespace treadle::grammar {

/// A JSON string of so many characters. An escape counts as one, and so does an escaped pair of surrogates.
NodeId string_rule(Rules& rules, Count length);

/// A JSON string other than these, which are given with their quotes. It has no escapes, which could disguise one.
NodeId other_string_rule(Rules& rules, std::span<const std::string_view> taken);

/// A JSON string in one of JSON Schema's formats, or nothing if the format is not one of kFormats.
std::optional<NodeId> format_rule(Rules& rules, std::string_view format);
inline constexpr std::string_view kFormats = "date, time, date-time and uuid";

/// Any text up to and with the first `end`, which is not empty.
NodeId text_through_rule(Rules& rules, std::string_view end);

}  // namespace treadle::grammar
