#include "text/tokenizer/vocabulary.h"

#include <bit>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

constexpr TokenId kFreeSlot = -1;

}  // namespace

void StringList::push_back(std::string_view text) {
  if (bytes_.size() + text.size() > std::numeric_limits<std::uint32_t>::max()) {
    fail<LimitError>("the tokenizer's strings take more than 4 GiB");
  }
  bytes_ += text;
  offsets_.push_back(static_cast<std::uint32_t>(bytes_.size()));
}

Vocabulary::Vocabulary(StringList spellings) : spellings_(std::move(spellings)) {
  if (spellings_.size() > kLimit) {
    fail<LimitError>("the vocabulary has {} tokens, and the limit is {}", spellings_.size(), kLimit);
  }
  slots_.assign(std::bit_ceil(2 * spellings_.size() + 1), kFreeSlot);
  for (TokenId token = 0; token < size(); ++token) {
    if ((*this)[token].empty()) continue;
    TokenId& slot = slots_[slot_of((*this)[token])];
    if (slot == kFreeSlot) slot = token;
  }
}

std::size_t Vocabulary::slot_of(std::string_view spelling) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<std::string_view>{}(spelling)&mask;
  while (slots_[slot] != kFreeSlot && (*this)[slots_[slot]] != spelling) slot = (slot + 1) & mask;
  return slot;
}

std::optional<TokenId> Vocabulary::find(std::string_view spelling) const {
  const TokenId token = slots_[slot_of(spelling)];
  return token == kFreeSlot ? std::nullopt : std::optional(token);
}

PrefixTree pieces_after(std::string_view prefix, const Vocabulary& vocabulary, const std::vector<bool>& reserved) {
  std::vector<PrefixTree::Entry> entries;
  for (TokenId token = 0; token < vocabulary.size(); ++token) {
    if (reserved[token] || !vocabulary[token].starts_with(prefix)) continue;
    const std::string_view piece = vocabulary[token].substr(prefix.size());
    if (utf8::valid_length(piece) < piece.size()) fail<FormatError>("token {} is not UTF-8", token);
    entries.push_back({piece, token});
  }
  return PrefixTree(std::move(entries));
}

}  // namespace treadle
