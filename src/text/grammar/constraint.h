#pragma once

#include <memory>
#include <span>

#include "text/grammar/grammar.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

namespace grammar {
class TokenTrie;
}

/// A tokenizer's tokens, arranged for masking. Make one for each model: it takes about 0.2 s for 150,000 tokens. It is
/// a cheap, immutable handle that any number of threads may share.
class TokenIndex {
 public:
  explicit TokenIndex(const Tokenizer& tokenizer);

  const grammar::TokenTrie& trie() const { return *trie_; }

 private:
  std::shared_ptr<const grammar::TokenTrie> trie_;
};

/// Holds one reply to a grammar, a token at a time, on one thread. Making one is cheap, and a copy goes on by itself.
///
/// mask() and accept() throw LimitError if the text so far can be read in too many ways. That fails this reply alone.
class Constraint {
 public:
  /// `end_tokens` are allowed where the text is complete, and nowhere else.
  Constraint(const Grammar& grammar, const TokenIndex& index, std::span<const TokenId> end_tokens);
  Constraint(const Constraint& other);
  Constraint(Constraint&& other) noexcept;
  Constraint& operator=(Constraint other) noexcept;
  ~Constraint();

  /// Sets to minus infinity the logit of each token that cannot come next, those past the tokenizer's last included.
  /// Throws ValueError if that leaves none: must_end() holds and there is no end token, or the vocabulary cannot spell
  /// what has to follow.
  void mask(std::span<float> logits);

  /// Goes past a token. Throws ValueError, and changes nothing, if mask() would have ruled it out. An end token changes
  /// nothing either.
  void accept(TokenId token);

  /// The text so far is one of the grammar's, though more may be allowed, as after the digits of a number.
  bool is_complete() const;

  /// The text is complete and nothing can follow, so the reply may finish without a step for its end token.
  bool must_end() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle
