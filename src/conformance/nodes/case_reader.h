#pragma once

#include <cctype>
#include <charconv>
#include <string_view>

#include "base/fail.h"

namespace treadle::conformance {

/// Reads the text of a node's case from left to right. What does not fit throws ValueError, with its place.
class CaseReader {
 public:
  explicit CaseReader(std::string_view text) : text_(text) {}

  bool is_at_end() const { return at_ == text_.size(); }

  /// Steps over `word` if it comes next.
  bool take(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) lacks(fmt::format("\"{}\"", word));
  }

  /// Letters, digits and underscores.
  std::string_view word() {
    const std::size_t first = at_;
    while (!is_at_end() && (std::isalnum(static_cast<unsigned char>(text_[at_])) != 0 || text_[at_] == '_')) ++at_;
    if (at_ == first) lacks("a name");
    return text_.substr(first, at_ - first);
  }

  template <class Number>
  Number number() {
    Number value{};
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc()) lacks("a number");
    at_ = end - text_.data();
    return value;
  }

  /// Calls `item` for each entry of "[a,b,c]".
  template <class Item>
  void list(const Item& item) {
    expect("[");
    if (take("]")) return;
    do {
      item();
    } while (take(","));
    expect("]");
  }

  [[noreturn]] void lacks(std::string_view what) const {
    fail<ValueError>("the case needs {} after {} characters, where it has \"{}\"", what, at_, text_.substr(at_, 20));
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace treadle::conformance
