#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/prefix_tree.h"
#include "text/tokenizer/spec.h"

namespace treadle {

/// The lookup tables of a WordPiece model. It refers to `spec`, which must outlive it.
class WordPiece {
 public:
  class Encoder;

  /// No text gives a token that is `reserved`, except the unknown one.
  WordPiece(const WordPieceSpec& spec, const Vocabulary& vocabulary, const std::vector<bool>& reserved);

 private:
  const WordPieceSpec* spec_;
  PrefixTree first_pieces_;
  /// Without the prefix that marks them.
  PrefixTree later_pieces_;
};

class WordPiece::Encoder {
 public:
  explicit Encoder(const WordPiece& model) : model_(&model) {}

  /// As Bpe::Encoder::append().
  void append(std::string_view word, std::vector<TokenId>& tokens, std::vector<ByteRange>* places) const;

 private:
  /// Stops and returns false where no piece fits.
  bool append_pieces(std::string_view word, std::vector<TokenId>& tokens, std::vector<ByteRange>* places) const;

  const WordPiece* model_;
};

}  // namespace treadle
