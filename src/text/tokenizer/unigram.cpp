#include "text/tokenizer/unigram.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

/// How far below the rarest token SentencePiece scores an unknown character.
constexpr double kUnknownPenalty = 10;

}  // namespace

Unigram::Unigram(const UnigramSpec& spec, const Vocabulary& vocabulary, std::vector<bool> reserved) : spec_(&spec) {
  if (spec.scores.empty() || std::ssize(spec.scores) > vocabulary.size()) {
    fail<FormatError>("the tokenizer has {} scores for {} tokens", spec.scores.size(), vocabulary.size());
  }
  if (!std::ranges::all_of(spec.scores, [](double score) { return std::isfinite(score); })) {
    fail<FormatError>("one of the tokenizer's scores is not finite");
  }
  unknown_score_ = std::ranges::min(spec.scores) - kUnknownPenalty;
  std::fill(reserved.begin() + std::ssize(spec.scores), reserved.end(), true);
  pieces_ = pieces_after("", vocabulary, reserved);
}

void Unigram::Encoder::find_paths(std::string_view word) {
  const UnigramSpec& spec = *model_->spec_;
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
      offer(piece.value, piece.length, spec.scores[piece.value]);
      known = known || begin + piece.length == end;
    });
    if (!known) offer(spec.unknown, end - begin, model_->unknown_score_);
  }
}

void Unigram::Encoder::append(std::string_view word, std::vector<TokenId>& tokens) {
  find_paths(word);
  const std::ptrdiff_t before = std::ssize(tokens);
  for (std::size_t end = word.size(); end > 0; end -= paths_[end].last_length) {
    const TokenId token = paths_[end].last_token;
    const bool fused = token == model_->spec_->unknown && end < word.size() && tokens.back() == token;
    if (!fused) tokens.push_back(token);
  }
  std::reverse(tokens.begin() + before, tokens.end());
}

}  // namespace treadle
