#include "text/grammar/token_trie.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "text/tokenizer/utf8.h"

namespace treadle::grammar {
namespace {

/// The few longer tokens are not counted as plain, which keeps the sets by length few.
constexpr std::int64_t kLongestPlain = 32;

/// The number of characters of a plain token.
std::optional<std::int64_t> plain_length(std::string_view bytes) {
  const auto needs_escape = [](std::uint8_t byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  if (std::ranges::any_of(bytes, needs_escape) || utf8::valid_length(bytes) < bytes.size()) return std::nullopt;
  const std::int64_t length = std::ssize(bytes) - std::ranges::count_if(bytes, utf8::is_continuation);
  return length <= kLongestPlain ? std::optional(length) : std::nullopt;
}

}  // namespace

void TokenSet::set(TokenId token, bool included) {
  const std::size_t word = token / kWordBits;
  if (word >= words.size()) words.resize(word + 1);
  const std::uint64_t bit = std::uint64_t{1} << (token % kWordBits);
  words[word] = included ? words[word] | bit : words[word] & ~bit;
}

TokenTrie::Trie::Trie(std::vector<TokenId> tokens, std::span<const std::string> bytes) : tokens_(std::move(tokens)) {
  std::sort(tokens_.begin(), tokens_.end(), [&](TokenId a, TokenId b) { return bytes[a] < bytes[b]; });
  std::vector<std::size_t> path;
  const auto close_down_to = [&](std::size_t depth) {
    for (; path.size() > depth; path.pop_back()) branches_[path.back()].end = branches_.size();
  };
  std::string_view previous;
  for (std::uint32_t index = 0; index < tokens_.size(); ++index) {
    const std::string_view text = bytes[tokens_[index]];
    close_down_to(std::ranges::mismatch(text, previous).in1 - text.begin());
    for (std::uint32_t depth = path.size(); depth < text.size(); ++depth) {
      path.push_back(branches_.size());
      branches_.push_back({.byte = static_cast<std::uint8_t>(text[depth]), .depth = depth, .first_token = index});
    }
    height_ = std::max(height_, text.size());
    previous = text;
  }
  close_down_to(0);
  branches_.push_back({.first_token = static_cast<std::uint32_t>(tokens_.size())});
}

template <class Next>
void TokenTrie::Trie::walk(Automaton::State state, const Next& next, TokenSet& found) const {
  std::vector<Automaton::State> path(height_ + 1, state);
  for (std::size_t index = 0; index + 1 < branches_.size();) {
    const Branch& branch = branches_[index];
    const Automaton::State reached = next(path[branch.depth], branch.byte);
    if (reached == Automaton::kDead) {
      index = branch.end;
      continue;
    }
    path[branch.depth + 1] = reached;
    ++index;
    for (std::uint32_t i = branch.first_token; i < branches_[index].first_token; ++i) found.set(tokens_[i], true);
  }
}

TokenTrie::TokenTrie(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
  const std::size_t words = (tokenizer.size() + TokenSet::kWordBits - 1) / TokenSet::kWordBits;
  plain_within_.assign(kLongestPlain + 1, {std::vector<std::uint64_t>(words)});
  std::vector<std::string> bytes(tokenizer.size());
  std::vector<TokenId> plain;
  std::vector<TokenId> special;
  std::vector<TokenId> others;
  for (TokenId token = 0; token < tokenizer.size(); ++token) {
    bytes[token] = tokenizer.bytes(token);
    if (bytes[token].empty()) continue;
    if (tokenizer.is_special(token)) {
      special.push_back(token);
    } else if (const std::optional<std::int64_t> length = plain_length(bytes[token])) {
      plain.push_back(token);
      for (std::int64_t room = *length; room <= kLongestPlain; ++room) plain_within_[room].set(token, true);
    } else {
      others.push_back(token);
    }
  }
  plain_ = Trie(std::move(plain), bytes);
  special_ = Trie(std::move(special), bytes);
  others_ = Trie(std::move(others), bytes);
}

TokenSet TokenTrie::allowed(Automaton& automaton, Automaton::State state) const {
  const auto next = [&](Automaton::State from, std::uint8_t byte) { return automaton.next(from, byte); };
  const auto next_in_literal = [&](Automaton::State from, std::uint8_t byte) {
    return automaton.next_in_literal(from, byte);
  };
  TokenSet found = plain_within_[std::min(automaton.room_in_string(state), kLongestPlain)];
  plain_.walk(automaton.outside_strings(state), next, found);
  others_.walk(state, next, found);
  special_.walk(state, next_in_literal, found);
  return found;
}

Automaton::State TokenTrie::after(Automaton& automaton, Automaton::State state, TokenId token) const {
  const std::string bytes = token >= 0 && token < tokenizer_.size() ? tokenizer_.bytes(token) : std::string();
  if (bytes.empty()) return Automaton::kDead;
  const bool special = tokenizer_.is_special(token);
  for (const char byte : bytes) state = special ? automaton.next_in_literal(state, byte) : automaton.next(state, byte);
  return state;
}

}  // namespace treadle::grammar
