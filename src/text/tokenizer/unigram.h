#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "text/tokenizer/prefix_tree.h"
#include "text/tokenizer/spec.h"

namespace treadle {

/// The lookup tables of a unigram language model.
class Unigram {
 public:
  class Encoder;

  /// No text gives a token that is `reserved`, except the unknown one, or a token that has no score. Throws FormatError
  /// for scores that do not fit the vocabulary.
  Unigram(const UnigramSpec& spec, const Vocabulary& vocabulary, std::vector<bool> reserved);

 private:
  PrefixTree pieces_;
  std::vector<double> scores_;
  TokenId unknown_;
  double unknown_score_ = 0;
};

/// Encodes words for one thread by Viterbi's algorithm, and keeps its working memory between them.
class Unigram::Encoder {
 public:
  explicit Encoder(const Unigram& model) : model_(&model) {}

  /// As Bpe::Encoder::append().
  void append(std::string_view word, std::vector<TokenId>& tokens, std::vector<ByteRange>* places);

 private:
  /// The best way found to spell the word up to some offset.
  struct Path {
    double score = 0;
    TokenId last_token = 0;
    /// In bytes. Zero until a way is found.
    std::size_t last_length = 0;
  };

  void find_paths(std::string_view word);

  const Unigram* model_;
  std::vector<Path> paths_;
};

}  // namespace treadle
