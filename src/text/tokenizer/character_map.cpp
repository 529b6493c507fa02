#include "text/tokenizer/character_map.h"

#include <utf8proc.h>

#include <cstring>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

constexpr std::size_t kWord = sizeof(std::uint32_t);

// A unit of the trie is a node, or if its top bit is set, the place of a node's replacement.
constexpr std::uint32_t kIsValue = 1U << 31U;
constexpr std::uint32_t kLabelBits = kIsValue | 0xFFU;
constexpr std::uint32_t kHasValue = 1U << 8U;
constexpr std::uint32_t kFarChildren = 1U << 9U;

/// A node's index, XOR this, XOR a byte, is the index of that child. Its value is the child for the byte zero.
std::uint32_t children_of(std::uint32_t node) { return node >> 10U << ((node & kFarChildren) != 0 ? 8U : 0U); }

std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data() + offset, kWord);
  return word;
}

[[noreturn]] void fail_damaged() { fail<FormatError>("the tokenizer's precompiled_charsmap is damaged"); }

/// The offset after the grapheme cluster that starts at `offset`.
std::size_t end_of_cluster(std::string_view text, std::size_t offset) {
  std::int32_t state = 0;
  auto last = static_cast<std::int32_t>(utf8::character_at(text, offset));
  while ((offset = utf8::next(text, offset)) < text.size()) {
    const auto next = static_cast<std::int32_t>(utf8::character_at(text, offset));
    if (utf8proc_grapheme_break_stateful(std::exchange(last, next), next, &state)) break;
  }
  return offset;
}

}  // namespace

CharacterMap::CharacterMap(std::string table) : table_(std::move(table)) {
  if (table_.size() < kWord) fail_damaged();
  const std::size_t trie_bytes = word_at(table_, 0);
  if (trie_bytes == 0 || trie_bytes % kWord != 0 || trie_bytes > table_.size() - kWord) fail_damaged();
  const std::string_view strings = std::string_view(table_).substr(kWord + trie_bytes);
  if (utf8::valid_length(strings) < strings.size()) fail_damaged();
  units_ = trie_bytes / kWord;
}

std::uint32_t CharacterMap::unit(std::size_t index) const {
  if (index >= units_) fail_damaged();
  return word_at(table_, kWord * (1 + index));
}

std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
  std::uint32_t children = children_of(unit(0));
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte == 0) break;
    const std::uint32_t node = unit(children ^ byte);
    if ((node & kLabelBits) != byte) break;
    children ^= byte ^ children_of(node);
    if ((node & kHasValue) == 0) continue;
    const std::size_t begin = kWord * (1 + units_) + (unit(children) & ~kIsValue);
    if (begin >= table_.size() || utf8::is_continuation(table_[begin])) fail_damaged();
    return table_.c_str() + begin;
  }
  return std::nullopt;
}

void CharacterMap::for_each_change(
    std::string_view text, const std::function<void(std::size_t, std::size_t, std::string_view)>& replace) const {
  const auto look_up = [&](std::size_t begin, std::size_t end) {
    const std::optional<std::string_view> found = find(text.substr(begin, end - begin));
    if (found) replace(begin, end, *found);
    return found.has_value();
  };
  // SentencePiece takes the longest key at each place. `tokenizers`, whose ids these must be, looks a short cluster up
  // as a whole, and a long one character by character.
  constexpr std::size_t short_cluster = 5;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end = end_of_cluster(text, begin);
    const bool several = utf8::next(text, begin) < end;
    if (several && end - begin <= short_cluster && look_up(begin, end)) continue;
    for (; begin < end; begin = utf8::next(text, begin)) look_up(begin, utf8::next(text, begin));
  }
}

}  // namespace treadle
