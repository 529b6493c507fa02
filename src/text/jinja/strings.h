#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "text/jinja/budget.h"
#include "text/jinja/text.h"
#include "text/jinja/unicode.h"

// Python's string algorithms. Every byte of a result has the origin of the byte that it was made from.

namespace treadle::jinja {

using Texts = MeteredVector<Text>;

enum class Side { left, right, both };

/// Removes `characters`, or else white space.
Text strip(const Text& text, Side side, const std::optional<Text>& characters = {});

/// Cuts at `separator`, or else at runs of white space, at most `limit` times unless that is negative.
Texts split(const Text& text, const std::optional<Text>& separator, std::int64_t limit = -1, Side from = Side::left);
Texts split_lines(const Text& text, bool keep_ends = false);

Text join(const Texts& parts, const Text& separator);
Text replace(const Text& text, const Text& old_part, const Text& new_part, std::int64_t limit = -1);
Text repeat(const Text& text, std::int64_t count);

/// Adds `fill` on the given side until there are `width` characters.
Text pad(const Text& text, std::int64_t width, Side side, const Text& fill);

Text to_lower(const Text& text);
Text to_upper(const Text& text);
Text capitalize(const Text& text);
Text to_title(const Text& text);

/// Whether some character has a case, and all that do have this one.
bool has_only_case(const Text& text, bool (*is_wanted_case)(char32_t));

/// Replaces each character for which `escape` gives anything but an empty string.
Text escape_characters(const Text& text, std::string (*escape)(char32_t));
Text escape_html(const Text& text);

}  // namespace treadle::jinja
