#include "text/tokenizer/unigram.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

/// How far below the rarest token SentencePiece scores an unknown character.
constexpr double kUnknownPenalty = 10;

/// A score as `tokenizers` reads it from JSON: it rounds the digits to a double, then divides by a power of ten. That
/// can be one bit off, and the bit settles ties, such as that between "g gg" and "gg g".
double rounded_twice(double score) {
  // A point, and as many digits as 64 bits hold.
  std::array<char, 20> text{};
  const auto [end, error] =
      std::to_chars(text.data(), text.data() + text.size(), std::abs(score), std::chars_format::fixed);
  const char* const point = std::find(text.data(), end, '.');
  if (error != std::errc() || point == end) return score;
  std::uint64_t digits = 0;
  double scale = 1;
  for (const char* each = text.data(); each != end; ++each) {
    if (each != point) digits = 10 * digits + static_cast<std::uint64_t>(*each - '0');
    if (each > point) scale *= 10;
  }
  return std::copysign(static_cast<double>(digits) / scale, score);
}

}  // namespace

Unigram::Unigram(const UnigramSpec& spec, const Vocabulary& vocabulary, std::vector<bool> reserved)
    : unknown_(spec.unknown) {
  if (spec.scores.empty() || std::ssize(spec.scores) > vocabulary.size()) {
    fail<FormatError>("the tokenizer has {} scores for {} tokens", spec.scores.size(), vocabulary.size());
  }
  if (!std::ranges::all_of(spec.scores, [](double score) { return std::isfinite(score); })) {
    fail<FormatError>("one of the tokenizer's scores is not finite");
  }
  for (const double score : spec.scores) scores_.push_back(rounded_twice(score));
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  std::fill(reserved.begin() + std::ssize(spec.scores), reserved.end(), true);
  pieces_ = pieces_after("", vocabulary, reserved);
}

void Unigram::Encoder::find_paths(std::string_view word) {
  paths_.assign(word.size() + 1, {});
  for (std::size_t begin = 0, end = 0; begin < word.size(); begin = end) {
    end = utf8::next(word, begin);
    // Of equal paths the first stays, which is the one with the longest last token.
    const auto offer = [&](TokenId token, std::size_t length, double score) {
      const Path path{paths_[begin].score + score, token, length};
      Path& best = paths_[begin + length];
      if (best.last_length == 0 || path.score > best.score) best = path;
    };
    bool known = false;
    model_->pieces_.for_each_prefix(word.substr(begin), [&](PrefixTree::Match piece) {
      offer(piece.value, piece.length, model_->scores_[piece.value]);
      known = known || begin + piece.length == end;
    });
    if (!known) offer(model_->unknown_, end - begin, model_->unknown_score_);
  }
}

void Unigram::Encoder::append(std::string_view word, std::vector<TokenId>& tokens, std::vector<ByteRange>* places) {
  find_paths(word);
  const std::ptrdiff_t before = std::ssize(tokens);
  for (std::size_t end = word.size(); end > 0; end -= paths_[end].last_length) {
    const TokenId token = paths_[end].last_token;
    const bool fused = token == model_->unknown_ && end < word.size() && tokens.back() == token;
    if (!fused) tokens.push_back(token);
    if (places == nullptr) continue;
    if (!fused) places->push_back({0, end});
    places->back().begin = end - paths_[end].last_length;
  }
  std::reverse(tokens.begin() + before, tokens.end());
  if (places != nullptr) std::reverse(places->end() - (std::ssize(tokens) - before), places->end());
}

}  // namespace treadle
