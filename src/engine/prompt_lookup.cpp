#include "engine/prompt_lookup.h"

#include <algorithm>
#include <utility>

namespace treadle {
namespace {

/// How far one outcome moves a chance.
constexpr float kLearningRate = 1.0F / 12;

}  // namespace

PromptLookup::PromptLookup(std::vector<TokenId> text) : text_(std::move(text)) { find_match(); }

void PromptLookup::push(TokenId token) {
  const bool was_right = matched_ > 0 && text_[from_] == token;
  chance_[matched_] += kLearningRate * ((was_right ? 1.0F : 0.0F) - chance_[matched_]);
  text_.push_back(token);
  if (was_right && matched_ == kLongestMatch) {
    ++from_;
  } else {
    find_match();
  }
}

void PromptLookup::find_match() {
  const std::int64_t size = std::ssize(text_);
  matched_ = 0;
  for (std::int64_t from = size - 1; from > 0 && matched_ < kLongestMatch; --from) {
    const std::int64_t longest = std::min(from, kLongestMatch);
    std::int64_t length = 0;
    while (length < longest && text_[from - 1 - length] == text_[size - 1 - length]) ++length;
    if (length <= matched_) continue;
    matched_ = length;
    from_ = from;
  }
}

std::span<const TokenId> PromptLookup::guess(std::int64_t most, float least_chance) {
  guesses_.clear();
  const std::int64_t period = std::ssize(text_) - from_;
  float chance = 1;
  for (std::int64_t count = 0; matched_ > 0 && count < most; ++count) {
    chance *= chance_[std::min(matched_ + count, kLongestMatch)];
    if (chance < least_chance) break;
    // A copy that reaches the end of the text goes on with what it has itself added.
    guesses_.push_back(text_[from_ + count % period]);
  }
  return guesses_;
}

}  // namespace treadle
