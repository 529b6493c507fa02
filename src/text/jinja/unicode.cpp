#include "text/jinja/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>

#include "base/fail.h"
#include "text/jinja/budget.h"
#include "text/tokenizer/utf8.h"

namespace treadle::jinja {
namespace {

constexpr char32_t kDottedCapitalI = U'İ';
constexpr char32_t kCapitalSigma = U'Σ';
constexpr char32_t kIota = U'ι';

std::int32_t number(char32_t code) { return static_cast<std::int32_t>(code); }
utf8proc_category_t category(char32_t code) { return utf8proc_category(number(code)); }

std::u32string decompose(char32_t code, int options) {
  std::array<std::int32_t, 32> parts{};  // The longest decomposition has 18.
  const auto count = utf8proc_decompose_char(number(code), parts.data(), parts.size(),
                                             static_cast<utf8proc_option_t>(options), nullptr);
  return {parts.begin(), parts.begin() + count};
}

bool is_case_ignorable(char32_t code) {
  const utf8proc_category_t kind = category(code);
  return kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME || kind == UTF8PROC_CATEGORY_CF ||
         kind == UTF8PROC_CATEGORY_LM || kind == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:\u00b7\u0387\u2018\u2019").find(code) != std::u32string_view::npos;
}

/// Unicode's Final_Sigma condition.
bool ends_word(std::string_view text, const Character& character) {
  Character before = character;
  do {
    if (before.begin == 0) return false;
    before = character_before(text, before.begin);
  } while (is_case_ignorable(before.code));
  if (!is_cased(before.code)) return false;
  for (const Character& after : Characters(text.substr(character.end))) {
    if (!is_case_ignorable(after.code)) return !is_cased(after.code);
  }
  return true;
}

char32_t simple_upper(char32_t code) { return static_cast<char32_t>(utf8proc_toupper(number(code))); }
char32_t simple_title(char32_t code) { return static_cast<char32_t>(utf8proc_totitle(number(code))); }

/// utf8proc maps one character to one. Those that grow when capitalised are the ones that grow when folded.
std::string capitalise(char32_t code, Case target) {
  const std::u32string folded = code < 0x80 || is_upper(code) ? U"" : decompose(code, UTF8PROC_CASEFOLD);
  if (folded.size() < 2) return to_utf8(target == Case::upper ? simple_upper(code) : simple_title(code));
  const bool keeps_subscript = target == Case::title && folded.back() == kIota;
  if (keeps_subscript && category(simple_title(code)) == UTF8PROC_CATEGORY_LT) return to_utf8(simple_title(code));

  std::string result;
  bool capital = true;
  for (const char32_t part : folded) {
    result += keeps_subscript && part == kIota ? "\u0345" : to_utf8(capital ? simple_upper(part) : part);
    if (target == Case::title && simple_upper(part) != part) capital = false;
  }
  return result;
}

}  // namespace

Character character_at(std::string_view text, std::size_t begin) {
  return {utf8::character_at(text, begin), begin, utf8::next(text, begin)};
}

Character character_before(std::string_view text, std::size_t end) {
  Budget::spend();
  return character_at(text, utf8::previous(text, end));
}

Characters& Characters::operator++() {
  Budget::spend();
  current_ = current_.end < text_.size() ? character_at(text_, current_.end) : Character{0, text_.size(), text_.size()};
  return *this;
}

std::string to_utf8(char32_t code) {
  if (code > 0x10FFFF || !utf8proc_codepoint_valid(number(code))) {
    fail<ValueError>("{} is not a character", hex_escape(code));
  }
  std::string text;
  utf8::append(text, code);
  return text;
}

std::string hex_escape(char32_t code) {
  const auto value = static_cast<std::uint32_t>(code);
  if (value <= 0xFF) return fmt::format("\\x{:02x}", value);
  return value <= 0xFFFF ? fmt::format("\\u{:04x}", value) : fmt::format("\\U{:08x}", value);
}

bool is_space(char32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(number(code));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool is_letter(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_decimal(char32_t code) { return category(code) == UTF8PROC_CATEGORY_ND; }

bool is_digit(char32_t code) {
  if (category(code) != UTF8PROC_CATEGORY_NO) return is_decimal(code);
  // Raised, lowered and circled digits count; fractions and numbers from ten up do not.
  int digits = 0;
  for (const char32_t part : decompose(code, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT)) {
    if (part == U'⁄') return false;
    digits += is_decimal(part) ? 1 : 0;
  }
  return digits == 1;
}

bool is_alphanumeric(char32_t code) {
  return is_letter(code) || (category(code) >= UTF8PROC_CATEGORY_ND && category(code) <= UTF8PROC_CATEGORY_NO);
}

bool is_lower(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LL || utf8proc_islower(number(code)) != 0; }
bool is_upper(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LU || utf8proc_isupper(number(code)) != 0; }
bool is_cased(char32_t code) { return is_lower(code) || is_upper(code) || category(code) == UTF8PROC_CATEGORY_LT; }

bool is_printable(char32_t code) {
  // The separators and the control categories come last in utf8proc's list.
  return code == ' ' || (category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS);
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

std::string change_case(std::string_view text, const Character& character, Case target) {
  if (target != Case::lower) return capitalise(character.code, target);
  if (character.code == kDottedCapitalI) return "i\u0307";
  if (character.code == kCapitalSigma && ends_word(text, character)) return "ς";
  return to_utf8(static_cast<char32_t>(utf8proc_tolower(number(character.code))));
}

}  // namespace treadle::jinja
