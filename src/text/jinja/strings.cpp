#include "text/jinja/strings.h"

#include <algorithm>

#include "base/fail.h"

namespace treadle::jinja {
namespace {

/// The range of the first or the last separator in a text whose white space on that side is already gone.
std::optional<MarkedText::Range> find_separator(const Text& text, const std::optional<Text>& separator, Side from) {
  if (separator) {
    const std::size_t begin = from == Side::left ? text.find(separator->view()) : text.find_last(separator->view());
    if (begin == Text::kAbsent) return std::nullopt;
    return {{begin, begin + separator->size()}};
  }
  if (from == Side::left) {
    for (const Character& character : Characters(text.view())) {
      if (is_space(character.code)) return {{character.begin, character.end}};
    }
    return std::nullopt;
  }
  for (std::size_t end = text.size(); end > 0;) {
    const Character character = character_before(text.view(), end);
    if (is_space(character.code)) return {{character.begin, character.end}};
    end = character.begin;
  }
  return std::nullopt;
}

/// `choose` gives a character's case from the one before it, which for the first is nothing.
Text recase(const Text& text, Case (*choose)(std::optional<char32_t> previous)) {
  Text result;
  std::optional<char32_t> previous;
  for (const Character& character : Characters(text.view())) {
    result.append(change_case(text.view(), character, choose(previous)), text.origin_at(character.begin));
    previous = character.code;
  }
  return result;
}

}  // namespace

Text strip(const Text& text, Side side, const std::optional<Text>& characters) {
  const std::string_view bytes = text.view();
  const auto unwanted = [&](const Character& character) {
    if (!characters) return is_space(character.code);
    return characters->find(bytes.substr(character.begin, character.end - character.begin)) != Text::kAbsent;
  };
  std::size_t begin = 0;
  std::size_t end = bytes.size();
  if (side != Side::right) {
    for (const Character& character : Characters(bytes)) {
      if (!unwanted(character)) break;
      begin = character.end;
    }
  }
  while (side != Side::left && end > begin) {
    const Character character = character_before(bytes, end);
    if (!unwanted(character)) break;
    end = character.begin;
  }
  return text.slice(begin, end);
}

Texts split(const Text& text, const std::optional<Text>& separator, std::int64_t limit, Side from) {
  if (separator && separator->empty()) fail<ValueError>("cannot split at an empty separator");
  Texts parts;
  Text rest = separator ? text : strip(text, from);
  for (; limit != 0; limit -= limit > 0 ? 1 : 0) {
    const auto cut = find_separator(rest, separator, from);
    if (!cut) break;
    parts.push_back(from == Side::left ? rest.slice(0, cut->begin) : rest.slice(cut->end));
    rest = from == Side::left ? rest.slice(cut->end) : rest.slice(0, cut->begin);
    if (!separator) rest = strip(rest, from);
  }
  if (separator || !rest.empty()) parts.push_back(rest);
  if (from == Side::right) std::reverse(parts.begin(), parts.end());
  return parts;
}

Texts split_lines(const Text& text, bool keep_ends) {
  Texts lines;
  std::size_t begin = 0;
  for (const Character& character : Characters(text.view())) {
    if (character.begin < begin || !is_line_break(character.code)) continue;
    const std::size_t end = character.end + (text.view().substr(character.begin, 2) == "\r\n" ? 1 : 0);
    lines.push_back(text.slice(begin, keep_ends ? end : character.begin));
    begin = end;
  }
  if (begin < text.size()) lines.push_back(text.slice(begin));
  return lines;
}

Text join(const Texts& parts, const Text& separator) {
  Text result;
  for (const Text& part : parts) {
    if (&part != parts.data()) result.append(separator);
    result.append(part);
  }
  return result;
}

Text replace(const Text& text, const Text& old_part, const Text& new_part, std::int64_t limit) {
  if (!old_part.empty()) return join(split(text, old_part, limit), new_part);
  // The empty string is found before each character and at the end.
  Text result;
  for (const Character& character : Characters(text.view())) {
    if (limit == 0) return result.append(text.slice(character.begin));
    if (limit > 0) --limit;
    result.append(new_part).append(text.slice(character.begin, character.end));
  }
  return limit == 0 ? result : result.append(new_part);
}

Text repeat(const Text& text, std::int64_t count) {
  if (count <= 0 || text.empty()) return {};
  check_string_size(static_cast<std::size_t>(count));
  const std::size_t size = text.size() * static_cast<std::size_t>(count);
  check_string_size(size);
  Text result = text;
  while (result.size() < size) result.append(result.slice(0, size - result.size()));
  return result;
}

Text pad(const Text& text, std::int64_t width, Side side, const Text& fill) {
  const auto length = static_cast<std::int64_t>(text.length());
  if (width <= length) return text;
  const std::int64_t missing = width - length;
  std::int64_t left = side == Side::left ? missing : 0;
  // Python puts the odd character on the left when the width is odd.
  if (side == Side::both) left = (missing / 2) + (missing & width & 1);
  return repeat(fill, left).append(text).append(repeat(fill, missing - left));
}

Text to_lower(const Text& text) {
  return recase(text, [](std::optional<char32_t>) { return Case::lower; });
}

Text to_upper(const Text& text) {
  return recase(text, [](std::optional<char32_t>) { return Case::upper; });
}

Text capitalize(const Text& text) {
  return recase(text, [](std::optional<char32_t> previous) { return previous ? Case::lower : Case::title; });
}

Text to_title(const Text& text) {
  return recase(text, [](std::optional<char32_t> previous) {
    return previous && is_cased(*previous) ? Case::lower : Case::title;
  });
}

bool has_only_case(const Text& text, bool (*is_wanted_case)(char32_t)) {
  bool found = false;
  for (const Character& character : Characters(text.view())) {
    if (!is_cased(character.code)) continue;
    if (!is_wanted_case(character.code)) return false;
    found = true;
  }
  return found;
}

Text escape_characters(const Text& text, std::string (*escape)(char32_t)) {
  Text result;
  std::size_t copied = 0;
  for (const Character& character : Characters(text.view())) {
    const std::string escaped = escape(character.code);
    if (escaped.empty()) continue;
    result.append(text.slice(copied, character.begin)).append(escaped, text.origin_at(character.begin));
    copied = character.end;
  }
  return result.append(text.slice(copied));
}

Text escape_html(const Text& text) {
  return escape_characters(text, [](char32_t code) -> std::string {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    if (code == '"') return "&#34;";
    return code == '\'' ? "&#39;" : "";
  });
}

}  // namespace treadle::jinja
