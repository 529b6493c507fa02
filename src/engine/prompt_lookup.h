#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "text/tokenizer/token_id.h"

namespace treadle {

/// Guesses that a text goes on as it did the last time that it ended in the same tokens.
///
/// It learns how often that is right for each length of match. Every token teaches it, whether or not the guess was
/// put to the model, so a text on which guessing does not pay is given no guesses, and loses no time over them.
class PromptLookup {
 public:
  explicit PromptLookup(std::vector<TokenId> text);

  /// Adds the token that did come next.
  void push(TokenId token);

  /// At most `most` tokens, which are all right with at least this chance. They last until the next call.
  std::span<const TokenId> guess(std::int64_t most, float least_chance);

 private:
  /// Longer matches count as this long.
  static constexpr std::int64_t kLongestMatch = 8;

  void find_match();

  std::vector<TokenId> text_;
  /// The text ends in the `matched_` tokens that come before `from_`.
  std::int64_t from_ = 0;
  std::int64_t matched_ = 0;
  /// That the token at `from_` comes next, by the length of the match. These are the values to start from.
  std::array<float, kLongestMatch + 1> chance_{0, 0.1F, 0.25F, 0.4F, 0.55F, 0.65F, 0.75F, 0.8F, 0.9F};
  std::vector<TokenId> guesses_;
};

}  // namespace treadle
