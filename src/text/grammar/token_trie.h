#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "text/grammar/automaton.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle::grammar {

/// A set of tokens, a bit for each.
struct TokenSet {
  static constexpr int kWordBits = 64;

  std::vector<std::uint64_t> words;

  /// Takes any id that is not negative.
  void set(TokenId token, bool included);
};

/// A vocabulary sorted into tries, so that one byte that a grammar refuses rules out all tokens that go through it.
///
/// Inside a JSON string nearly every token is allowed, and a walk would rule out little. So the plain tokens, which are
/// whole characters that need no escape, are also kept as sets by their length, and there only the others are walked.
class TokenTrie {
 public:
  explicit TokenTrie(const Tokenizer& tokenizer);

  /// The tokens that can follow. One with no bytes never can.
  TokenSet allowed(Automaton& automaton, Automaton::State state) const;

  /// The state after a token, which is kDead just if allowed() leaves it out.
  Automaton::State after(Automaton& automaton, Automaton::State state, TokenId token) const;

 private:
  /// Its nodes lie in the order in which a walk meets them.
  class Trie {
   public:
    Trie() = default;
    Trie(std::vector<TokenId> tokens, std::span<const std::string> bytes);

    /// Adds the tokens that `next`, a function of a state and a byte, can read to their end.
    template <class Next>
    void walk(Automaton::State state, const Next& next, TokenSet& found) const;

   private:
    struct Branch {
      std::uint8_t byte = 0;
      /// How many bytes come before.
      std::uint32_t depth = 0;
      /// The first branch that is not below this one.
      std::uint32_t end = 0;
      /// The tokens that end here run from this index to that of the next branch. A spare branch closes the list.
      std::uint32_t first_token = 0;
    };

    std::vector<Branch> branches_;
    std::vector<TokenId> tokens_;
    std::size_t height_ = 0;
  };

  Tokenizer tokenizer_;
  /// For each number of characters from 0, the plain tokens that have no more.
  std::vector<TokenSet> plain_within_;
  Trie plain_;
  Trie special_;
  Trie others_;
};

}  // namespace treadle::grammar
