#include "text/grammar/strings.h"

#include <initializer_list>

namespace treadle::grammar {
namespace {

/// Reads a text of fixed length, in which # is any digit, % any hexadecimal digit, and [abc] any of those bytes.
NodeId shape(Rules& rules, std::string_view text, NodeId next) {
  while (!text.empty()) {
    const std::size_t begin = text.back() == ']' ? text.rfind('[') : text.size() - 1;
    const std::string_view part = text.substr(begin);
    if (part == "#" || part == "%") {
      const NodeId digit = rules.range('0', '9', next);
      if (part == "%") {
        rules.connect(digit, 'a', 'f', next);
        rules.connect(digit, 'A', 'F', next);
      }
      next = digit;
    } else {
      next = rules.any_byte_of(part.size() == 1 ? part : part.substr(1, part.size() - 2), next);
    }
    text = text.substr(0, begin);
  }
  return next;
}

NodeId any_shape(Rules& rules, std::initializer_list<std::string_view> texts, NodeId next) {
  std::vector<NodeId> options;
  for (const std::string_view text : texts) options.push_back(shape(rules, text, next));
  return rules.either(std::move(options));
}

/// Follows the table of well-formed byte sequences in chapter 3 of the Unicode standard.
void connect_beyond_ascii(Rules& rules, NodeId from, NodeId to) {
  const NodeId one_more = rules.range(0x80, 0xBF, to);
  const NodeId two_more = rules.range(0x80, 0xBF, one_more);
  rules.connect(from, 0xC2, 0xDF, one_more);
  rules.connect(from, 0xE0, 0xE0, rules.range(0xA0, 0xBF, one_more));
  rules.connect(from, 0xE1, 0xEC, two_more);
  rules.connect(from, 0xED, 0xED, rules.range(0x80, 0x9F, one_more));
  rules.connect(from, 0xEE, 0xEF, two_more);
  rules.connect(from, 0xF0, 0xF0, rules.range(0x90, 0xBF, two_more));
  rules.connect(from, 0xF1, 0xF3, rules.range(0x80, 0xBF, two_more));
  rules.connect(from, 0xF4, 0xF4, rules.range(0x80, 0x8F, two_more));
}

/// The characters that stand for themselves in a JSON string.
void connect_unescaped(Rules& rules, NodeId from, NodeId to) {
  rules.connect(from, ' ', '"' - 1, to);
  rules.connect(from, '"' + 1, '\\' - 1, to);
  rules.connect(from, '\\' + 1, 0x7F, to);
  connect_beyond_ascii(rules, from, to);
}

/// What follows a backslash. A surrogate comes only in a pair, since alone it is no character.
NodeId escape(Rules& rules, NodeId next) {
  const NodeId code =
      any_shape(rules, {"[0123456789abcefABCEF]%%%", "[dD][01234567]%%", R"([dD][89abAB]%%\u[dD][cdefCDEF]%%)"}, next);
  const NodeId letter = rules.any_byte_of(R"("\/bfnrt)", next);
  rules.connect(letter, 'u', 'u', code);
  return letter;
}

/// A day of the years 1000 to 9999.
NodeId date(Rules& rules, NodeId next) {
  const NodeId to_28th = any_shape(rules, {"0[123456789]", "1#", "2[012345678]"}, next);
  const NodeId in_any_year = rules.either({
      any_shape(rules, {"0[123456789]-", "1[012]-"}, to_28th),
      any_shape(rules, {"0[13456789]-", "1[012]-"}, any_shape(rules, {"29", "30"}, next)),
      any_shape(rules, {"0[13578]-31", "1[02]-31"}, next),
  });
  const NodeId leap_day = rules.text("-02-29", next);
  return rules.either({
      shape(rules, "[123456789]###-", in_any_year),
      shape(rules, "[123456789]#", any_shape(rules, {"0[48]", "[2468][048]", "[13579][26]"}, leap_day)),
      any_shape(rules, {"[2468][048]00", "[13579][26]00"}, leap_day),
  });
}

/// A time of day with its offset, as in RFC 3339, to at most nanoseconds.
NodeId time_of_day(Rules& rules, NodeId next) {
  const auto hour_and_minute = [&](NodeId after) {
    return any_shape(rules, {"[01]#", "2[0123]"}, shape(rules, ":[012345]#", after));
  };
  const NodeId offset = rules.either({rules.text("Z", next), rules.any_byte_of("+-", hour_and_minute(next))});
  const NodeId fraction = rules.loop({1, 9}, offset);
  const NodeId digit = rules.range('0', '9', fraction);
  rules.nodes[fraction].inner = digit;
  return hour_and_minute(shape(rules, ":[012345]#", rules.either({offset, rules.text(".", fraction)})));
}

}  // namespace

NodeId string_rule(Rules& rules, Count length) {
  if (length.empty()) return kNowhere;
  const NodeId loop = rules.loop(length, rules.text("\"", kReturn));
  const NodeId character = rules.add({.open_string = true, .count = length});
  connect_unescaped(rules, character, loop);
  rules.connect(character, '\\', '\\', escape(rules, loop));
  rules.nodes[loop].inner = character;
  return rules.text("\"", loop);
}

NodeId other_string_rule(Rules& rules, std::span<const std::string_view> taken) {
  const NodeId character = rules.add({.open_string = true});
  connect_unescaped(rules, character, character);
  rules.connect(character, '"', '"', kReturn);

  // Each prefix of a taken string gets its own copy of the node that it leads to, so that it can be denied its quote.
  const NodeId start = rules.text("\"", character);
  for (const std::string_view text : taken) {
    if (text.find('\\') != std::string_view::npos) continue;
    NodeId node = start;
    for (const std::uint8_t byte : text.substr(0, text.size() - 1)) {
      const NodeId target = rules.follow(node, byte);
      if (target < start) rules.redirect(node, byte, rules.add(rules.nodes[target]));
      node = rules.follow(node, byte);
    }
    rules.redirect(node, '"', kNowhere);
  }
  return start;
}

std::optional<NodeId> format_rule(Rules& rules, std::string_view format) {
  const NodeId end = rules.text("\"", kReturn);
  const auto quoted = [&](NodeId content) { return rules.text("\"", content); };
  if (format == "date") return quoted(date(rules, end));
  if (format == "time") return quoted(time_of_day(rules, end));
  if (format == "date-time") return quoted(date(rules, rules.text("T", time_of_day(rules, end))));
  if (format == "uuid") return quoted(shape(rules, "%%%%%%%%-%%%%-%%%%-%%%%-%%%%%%%%%%%%", end));
  return std::nullopt;
}

NodeId text_through_rule(Rules& rules, std::string_view end) {
  const NodeId start = rules.add();
  rules.connect(start, 0, 0x7F, start);
  connect_beyond_ascii(rules, start, start);

  // The automaton of Knuth, Morris and Pratt: but for the byte that lengthens it, a match acts as the next shorter one.
  NodeId match = start;
  for (const std::uint8_t byte : end.substr(0, end.size() - 1)) {
    const NodeId shorter = rules.follow(match, byte);
    const NodeId longer = rules.add();
    rules.redirect(match, byte, longer, true);
    rules.nodes[longer] = rules.nodes[shorter];
    match = longer;
  }
  rules.redirect(match, end.back(), kReturn, true);
  return start;
}

}  // namespace treadle::grammar
