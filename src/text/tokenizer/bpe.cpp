#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

constexpr std::uint32_t kFreeSlot = std::numeric_limits<std::uint32_t>::max();
/// The link of a symbol at either end, and the token of one that was joined to its left neighbour.
constexpr std::int32_t kNone = -1;

}  // namespace

Bpe::Bpe(const BpeSpec& spec, const Vocabulary& vocabulary, const std::vector<bool>& reserved)
    : spec_(&spec), vocabulary_(&vocabulary), reserved_(&reserved) {
  if (spec.merges.size() > Vocabulary::kLimit) {
    fail<LimitError>("the tokenizer has {} merges, and the limit is {}", spec.merges.size(), Vocabulary::kLimit);
  }
  if (!spec.scores.empty() && std::ssize(spec.scores) != vocabulary.size()) {
    fail<FormatError>("the tokenizer has {} scores for {} tokens", spec.scores.size(), vocabulary.size());
  }
  if (std::ranges::any_of(spec.scores, [](float score) { return std::isnan(score); })) {
    fail<FormatError>("one of the tokenizer's scores is NaN");
  }

  slots_.assign(std::bit_ceil(spec.merges.size() * 3 / 2 + 1), kFreeSlot);
  for (std::uint32_t rank = 0; rank < spec.merges.size(); ++rank) {
    const BpeSpec::Merge& merge = spec.merges[rank];
    if (!reserved[merge.result]) slots_[slot_of(merge.left, merge.right)] = rank;
  }
  for (char32_t character = 0; character < common_characters_.size(); ++character) {
    std::string spelling;
    utf8::append(spelling, character);
    common_characters_[character] = find(spelling);
  }
  for (std::size_t byte = 0; spec.byte_fallback && byte < byte_tokens_.size(); ++byte) {
    byte_tokens_[byte] = vocabulary.find(to_byte_token(static_cast<unsigned char>(byte)));
  }
  space_ = find(kMetaSpace);
  for (TokenId token = 0; space_ && token < vocabulary.size(); ++token) {
    const std::string_view spelling = vocabulary[token];
    for (std::size_t at = 0; (at = spelling.find(kMetaSpace, at + 1)) != std::string_view::npos;) {
      before_space_.set(static_cast<unsigned char>(spelling[at - 1]));
    }
  }
}

bool Bpe::starts_word(TokenId left, TokenId right) const {
  if (right != space_) return false;
  const std::string_view spelling = (*vocabulary_)[left];
  return !spelling.empty() && !before_space_[static_cast<unsigned char>(spelling.back())];
}

std::size_t Bpe::slot_of(TokenId left, TokenId right) const {
  const std::uint64_t pair = static_cast<std::uint64_t>(left) << 32U | static_cast<std::uint64_t>(right);
  const std::size_t mask = slots_.size() - 1;
  // Fibonacci hashing: the top bits of the product depend on both ids.
  std::size_t slot = (pair * 0x9E3779B97F4A7C15U) >> 40U & mask;
  for (; slots_[slot] != kFreeSlot; slot = (slot + 1) & mask) {
    const BpeSpec::Merge& merge = spec_->merges[slots_[slot]];
    if (merge.left == left && merge.right == right) break;
  }
  return slot;
}

std::optional<TokenId> Bpe::find(std::string_view spelling) const {
  const std::optional<TokenId> token = vocabulary_->find(spelling);
  return token && (*reserved_)[*token] ? std::nullopt : token;
}

std::optional<TokenId> Bpe::find_character(std::string_view character) const {
  const char32_t code = utf8::character_at(character, 0);
  return code < common_characters_.size() ? common_characters_[code] : find(character);
}

std::optional<Bpe::Join> Bpe::find_join(TokenId left, TokenId right) const {
  if (spec_->scores.empty()) {
    const std::uint32_t rank = slots_[slot_of(left, right)];
    if (rank == kFreeSlot) return std::nullopt;
    return Join{static_cast<float>(rank), spec_->merges[rank].result};
  }
  const std::optional<TokenId> result = find(std::string((*vocabulary_)[left]).append((*vocabulary_)[right]));
  // A token such as "<0x41>" stands for a byte, not for its spelling.
  if (!result || from_byte_token((*vocabulary_)[*result])) return std::nullopt;
  return Join{-spec_->scores[*result], *result};
}

void Bpe::Encoder::append(std::string_view word, std::vector<TokenId>& tokens, std::vector<ByteRange>* places) {
  const auto add = [&](TokenId token, std::size_t begin, std::size_t end) {
    tokens.push_back(token);
    if (places != nullptr) places->push_back({begin, end});
  };
  if (model_->spec_->ignore_merges) {
    if (const std::optional<TokenId> whole = model_->find(word)) return add(*whole, 0, word.size());
  }
  spell_out(word);
  if (symbols_.empty()) return;
  join_all();
  for (std::int32_t position = 0; position != kNone; position = symbols_[position].next) {
    add(symbols_[position].token, symbols_[position].begin, symbols_[position].end);
  }
}

void Bpe::Encoder::spell_out(std::string_view word) {
  constexpr std::size_t limit = std::numeric_limits<std::int32_t>::max();
  if (word.size() > limit) fail<LimitError>("the text has a word of {} bytes, and the limit is {}", word.size(), limit);
  const BpeSpec& spec = *model_->spec_;
  symbols_.clear();
  for (ByteRange place; place.end < word.size();) {
    place = {place.end, utf8::next(word, place.end)};
    const std::string_view character = word.substr(place.begin, place.end - place.begin);
    if (const std::optional<TokenId> token = model_->find_character(character)) {
      push(*token, place);
    } else if (push_bytes(character, place)) {
      continue;
    } else if (!spec.unknown) {
      ++dropped_;
    } else if (!spec.fuse_unknown || symbols_.empty() || symbols_.back().token != *spec.unknown) {
      push(*spec.unknown, place);
    } else {
      symbols_.back().end = static_cast<std::int32_t>(place.end);
    }
  }
}

void Bpe::Encoder::push(TokenId token, ByteRange place) {
  const auto position = static_cast<std::int32_t>(symbols_.size());
  if (position > 0) symbols_.back().next = position;
  symbols_.push_back(
      {token, position - 1, kNone, static_cast<std::int32_t>(place.begin), static_cast<std::int32_t>(place.end)});
}

bool Bpe::Encoder::push_bytes(std::string_view character, ByteRange place) {
  const auto token_of = [&](char byte) {
    return model_->byte_tokens_[static_cast<unsigned char>(byte)].value_or(kNone);
  };
  if (std::ranges::any_of(character, [&](char byte) { return token_of(byte) == kNone; })) return false;
  for (const char byte : character) push(token_of(byte), place);
  return true;
}

void Bpe::Encoder::consider(std::int32_t position) {
  if (position == kNone || symbols_[position].next == kNone) return;
  const TokenId left = symbols_[position].token;
  const TokenId right = symbols_[symbols_[position].next].token;
  if (const std::optional<Join> join = model_->find_join(left, right)) {
    heap_.push_back({*join, position, left, right});
    std::push_heap(heap_.begin(), heap_.end());
  }
}

void Bpe::Encoder::join_all() {
  // SentencePiece hands over a whole text. Finishing each of its words in turn keeps the heap small.
  for (std::int32_t position = 0; position < std::ssize(symbols_); ++position) {
    if (position > 0 && model_->starts_word(symbols_[position - 1].token, symbols_[position].token)) join_queued();
    consider(position);
  }
  join_queued();
}

void Bpe::Encoder::join_queued() {
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end());
    const Candidate best = heap_.back();
    heap_.pop_back();
    Symbol& left = symbols_[best.position];
    if (left.token != best.left || left.next == kNone || symbols_[left.next].token != best.right) continue;

    Symbol& right = symbols_[left.next];
    left.token = best.join.result;
    left.next = right.next;
    left.end = right.end;
    right.token = kNone;
    if (left.next != kNone) symbols_[left.next].previous = best.position;
    consider(left.previous);
    consider(best.position);
  }
}

}  // namespace treadle
