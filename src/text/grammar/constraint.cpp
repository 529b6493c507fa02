#include "text/grammar/constraint.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "text/grammar/token_trie.h"

namespace treadle {
namespace {

using grammar::Automaton;
using grammar::TokenSet;

constexpr std::size_t kMasksKept = 64;

/// Returns whether any token is left.
bool keep_only(const TokenSet& allowed, std::span<float> logits) {
  constexpr float kRuledOut = -std::numeric_limits<float>::infinity();
  bool any = false;
  for (std::size_t word = 0; !logits.empty(); ++word) {
    const std::span<float> block = logits.first(std::min<std::size_t>(TokenSet::kWordBits, logits.size()));
    logits = logits.subspan(block.size());
    const std::uint64_t all = ~std::uint64_t{0} >> (TokenSet::kWordBits - block.size());
    const std::uint64_t kept = word < allowed.words.size() ? allowed.words[word] & all : 0;
    if (kept == 0) {
      std::fill(block.begin(), block.end(), kRuledOut);
      continue;
    }
    any = true;
    for (std::uint64_t out = all & ~kept; out != 0; out &= out - 1) block[std::countr_zero(out)] = kRuledOut;
  }
  return any;
}

}  // namespace

TokenIndex::TokenIndex(const Tokenizer& tokenizer) : trie_(std::make_shared<const grammar::TokenTrie>(tokenizer)) {}

struct Constraint::State {
  Grammar grammar;
  TokenIndex index;
  std::vector<TokenId> end_tokens;
  Automaton automaton{grammar.rules()};
  Automaton::State current = automaton.start();
  std::unordered_map<Automaton::State, TokenSet> masks;

  const TokenSet& allowed() {
    if (const auto known = masks.find(current); known != masks.end()) return known->second;
    automaton.renew_budget();
    TokenSet tokens = index.trie().allowed(automaton, current);
    for (const TokenId token : end_tokens) tokens.set(token, automaton.is_complete(current));
    if (masks.size() == kMasksKept) masks.clear();
    return masks[current] = std::move(tokens);
  }

  /// Returns false if the token cannot come next.
  bool advance(TokenId token) {
    if (std::ranges::count(end_tokens, token) > 0) return automaton.is_complete(current);
    automaton.renew_budget();
    const Automaton::State next = index.trie().after(automaton, current, token);
    if (next == Automaton::kDead) return false;
    current = next;
    if (automaton.is_full()) {
      masks.clear();
      current = automaton.keep_only(current);
    }
    return true;
  }
};

Constraint::Constraint(const Grammar& grammar, const TokenIndex& index, std::span<const TokenId> end_tokens)
    : state_(new State{grammar, index, {end_tokens.begin(), end_tokens.end()}}) {
  for (const TokenId token : end_tokens) {
    if (token < 0) fail<IndexError>("the end token {} is outside the vocabulary", token);
  }
}

Constraint::Constraint(const Constraint& other) : state_(std::make_unique<State>(*other.state_)) {}
Constraint::Constraint(Constraint&& other) noexcept = default;
Constraint::~Constraint() = default;

Constraint& Constraint::operator=(Constraint other) noexcept {
  state_ = std::move(other.state_);
  return *this;
}

void Constraint::mask(std::span<float> logits) {
  if (keep_only(state_->allowed(), logits)) return;
  if (must_end()) fail<ValueError>("the constrained reply is complete, and there is no end token to follow it");
  fail<ValueError>("the model's vocabulary has no token for what the reply's format needs next");
}

void Constraint::accept(TokenId token) {
  if (!state_->advance(token)) fail<ValueError>("token {} does not fit the reply's format", token);
}

bool Constraint::is_complete() const { return state_->automaton.is_complete(state_->current); }

bool Constraint::must_end() const { return state_->automaton.must_end(state_->current); }

}  // namespace treadle
