#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/spec.h"

namespace treadle {

/// The lookup tables of a byte-pair encoding. It refers to its arguments, which must outlive it.
class Bpe {
 public:
  class Encoder;

  /// No text gives a token that is `reserved`. Throws FormatError for scores that do not fit the vocabulary.
  Bpe(const BpeSpec& spec, const Vocabulary& vocabulary, const std::vector<bool>& reserved);

 private:
  struct Join {
    /// Lower is sooner.
    float order = 0;
    TokenId result = 0;
  };

  std::optional<TokenId> find(std::string_view spelling) const;
  std::optional<TokenId> find_character(std::string_view character) const;
  std::optional<Join> find_join(TokenId left, TokenId right) const;
  /// Whether `right` is SentencePiece's space, and no join can ever reach across to it from `left`.
  bool starts_word(TokenId left, TokenId right) const;
  /// The slot that holds the pair's merge, or the free one where it belongs.
  std::size_t slot_of(TokenId left, TokenId right) const;

  const BpeSpec* spec_;
  const Vocabulary* vocabulary_;
  const std::vector<bool>* reserved_;
  /// A hash table of indices into the merges, with linear probing.
  std::vector<std::uint32_t> slots_;
  /// The tokens of the first characters of Unicode, among which is all of GPT-2's alphabet.
  std::array<std::optional<TokenId>, 0x180> common_characters_;
  std::array<std::optional<TokenId>, 0x100> byte_tokens_;
  std::optional<TokenId> space_;
  /// The bytes that come right before SentencePiece's space in some token.
  std::bitset<0x100> before_space_;
};

/// Encodes words for one thread, each in time n log n, and keeps its working memory between them.
class Bpe::Encoder {
 public:
  explicit Encoder(const Bpe& model) : model_(&model) {}

  /// `places`, unless it is null, is given the bytes of the word that each token stands for.
  void append(std::string_view word, std::vector<TokenId>& tokens, std::vector<ByteRange>* places);

  /// How many characters so far had no token of any kind.
  std::size_t dropped() const { return dropped_; }

 private:
  /// A token of the word, in a list that is linked by index.
  struct Symbol {
    TokenId token = 0;
    std::int32_t previous = 0;
    std::int32_t next = 0;
    /// Its bytes in the word. Those that spell one character each have all of it.
    std::int32_t begin = 0;
    std::int32_t end = 0;
  };

  /// A join that was possible once. It is stale if either token has changed since.
  struct Candidate {
    Join join;
    std::int32_t position = 0;
    TokenId left = 0;
    TokenId right = 0;

    /// Puts the soonest join on top of a heap, and the leftmost of equals.
    bool operator<(const Candidate& other) const {
      return join.order != other.join.order ? join.order > other.join.order : position > other.position;
    }
  };

  void spell_out(std::string_view word);
  void push(TokenId token, ByteRange place);
  bool push_bytes(std::string_view character, ByteRange place);
  /// Queues the join of a symbol with the next, if there is one.
  void consider(std::int32_t position);
  void join_queued();
  void join_all();

  const Bpe* model_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
  std::size_t dropped_ = 0;
};

}  // namespace treadle
