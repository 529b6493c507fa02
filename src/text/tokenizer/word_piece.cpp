#include "text/tokenizer/word_piece.h"

#include <algorithm>

#include "text/tokenizer/utf8.h"

namespace treadle {

WordPiece::WordPiece(const WordPieceSpec& spec, const Vocabulary& vocabulary, const std::vector<bool>& reserved)
    : spec_(&spec),
      first_pieces_(pieces_after("", vocabulary, reserved)),
      later_pieces_(pieces_after(spec.continuation, vocabulary, reserved)) {}

bool WordPiece::Encoder::append_pieces(std::string_view word, std::vector<TokenId>& tokens,
                                       std::vector<ByteRange>* places) const {
  std::size_t done = 0;
  for (const PrefixTree* pieces = &model_->first_pieces_; done < word.size(); pieces = &model_->later_pieces_) {
    const std::optional<PrefixTree::Match> piece = pieces->longest_prefix(word.substr(done));
    if (!piece) return false;
    tokens.push_back(piece->value);
    if (places != nullptr) places->push_back({done, done + piece->length});
    done += piece->length;
  }
  return true;
}

void WordPiece::Encoder::append(std::string_view word, std::vector<TokenId>& tokens,
                                std::vector<ByteRange>* places) const {
  const std::size_t before = tokens.size();
  const auto characters = std::ssize(word) - std::ranges::count_if(word, utf8::is_continuation);
  if (characters <= model_->spec_->longest_word && append_pieces(word, tokens, places)) return;
  if (places != nullptr) {
    places->resize(places->size() - (tokens.size() - before));
    places->push_back({0, word.size()});
  }
  tokens.resize(before);
  tokens.push_back(model_->spec_->unknown);
}

}  // namespace treadle
