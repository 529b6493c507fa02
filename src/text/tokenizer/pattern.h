#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/utf8.h"

namespace treadle {

/// A string or regular expression to look for in valid UTF-8. Copies are cheap, and threads may share one.
class Pattern {
 public:
  struct Match {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  static Pattern literal(std::string text);

  /// Takes the dialect of tokenizer.json, which is Oniguruma's. Throws FormatError for bad syntax, and
  /// UnsupportedError for a construct that would mean something else here.
  static Pattern regex(std::string source);

  /// The first match that begins at `from` or later. Throws LimitError if a pattern backtracks without end.
  std::optional<Match> find(std::string_view text, std::size_t from = 0) const;

  /// Calls `visit` with each match in turn. An empty match right after another match does not count.
  template <class Visit>
  void for_each_match(std::string_view text, Visit visit) const {
    std::optional<std::size_t> last_end;
    for (std::size_t from = 0; from <= text.size();) {
      const std::optional<Match> match = find(text, from);
      if (!match) return;
      if (match->end != last_end) visit(*match);
      last_end = match->end;
      from = match->begin == match->end ? utf8::next(text, match->end) : match->end;
    }
  }

  bool is_literal() const { return code_ == nullptr; }
  bool operator==(const Pattern& other) const { return source_ == other.source_ && is_literal() == other.is_literal(); }

 private:
  class Code;

  Pattern(std::string source, std::shared_ptr<const Code> code);

  std::string source_;
  std::shared_ptr<const Code> code_;
};

}  // namespace treadle
