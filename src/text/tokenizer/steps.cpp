#include "text/tokenizer/steps.h"

#include <optional>
#include <variant>

#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/rewriting.h"

namespace treadle {
namespace {

/// Whether two neighbouring stretches, each a match or a gap between matches, belong to one piece.
bool joined(Split::Behavior behavior, bool left_matches, bool right_matches) {
  switch (behavior) {
    case Split::Behavior::merged_with_previous:
      return !left_matches && right_matches;
    case Split::Behavior::merged_with_next:
      return left_matches && !right_matches;
    case Split::Behavior::contiguous:
      return left_matches == right_matches;
    default:
      return false;
  }
}

/// Calls `visit` with the range of each piece.
template <class Visit>
void split(const Split& step, std::string_view text, Visit visit) {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool last_matched = false;
  const auto close_piece = [&] {
    const bool removed = last_matched && step.behavior == Split::Behavior::removed;
    if (end > begin && !removed) visit(begin, end);
    begin = end;
  };
  const auto extend_to = [&](std::size_t offset, bool matches) {
    if (!joined(step.behavior, last_matched, matches)) close_piece();
    end = offset;
    last_matched = matches;
  };
  step.pattern.for_each_match(text, [&](Pattern::Match match) {
    if (match.begin > end) extend_to(match.begin, step.invert);
    extend_to(match.end, !step.invert);
  });
  if (text.size() > end) extend_to(text.size(), step.invert);
  close_piece();
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

struct WordCutter {
  const WordVisitor& visit;
  /// Of any piece, and of all the words together.
  std::size_t most_bytes;
  std::size_t word_bytes = 0;

  void cut(std::span<const PreTokenizerStep> steps, std::string_view piece, Origins origins, bool first) {
    if (piece.empty()) return;
    if (steps.empty()) {
      check_growth(word_bytes += piece.size(), most_bytes);
      return visit(piece, origins);
    }
    const auto pass_on_part = [&](std::size_t begin, std::size_t end) {
      cut(steps.subspan(1), piece.substr(begin, end - begin), slice(origins, begin, end), first && begin == 0);
    };
    const auto pass_on_rewritten = [&](const auto& step) {
      const TracedText changed = rewritten(step, piece, origins, most_bytes);
      cut(steps.subspan(1), changed.text, changed.origins, first);
    };
    const Overloaded run{
        pass_on_rewritten,
        [&](const Prepend& step) {
          first || !step.first_piece_only ? pass_on_rewritten(step) : pass_on_part(0, piece.size());
        },
        [&](const Split& step) { split(step, piece, pass_on_part); },
    };
    std::visit(run, steps.front());
  }
};

}  // namespace

void pre_tokenize(std::span<const PreTokenizerStep> steps, std::string_view piece, Origins origins, bool first,
                  const WordVisitor& visit) {
  WordCutter{visit, most_bytes_from(piece)}.cut(steps, piece, origins, first);
}

std::string decode_spelling(std::span<const DecoderStep> steps, std::string_view spelling) {
  std::string text(spelling);
  const Overloaded run{
      [&](const auto& step) { return rewritten(step, text, {}, most_bytes_from(spelling)).text; },
      [&](ByteAlphabet) { return from_byte_alphabet(text).value_or(text); },
      [&](ByteTokens) {
        const std::optional<char> byte = from_byte_token(text);
        return byte ? std::string(1, *byte) : text;
      },
  };
  for (const DecoderStep& step : steps) text = std::visit(run, step);
  return text;
}

}  // namespace treadle
