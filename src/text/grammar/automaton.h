#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "text/grammar/rules.h"

namespace treadle::grammar {

/// The most steps between two calls of Automaton::renew_budget(). It bounds the time and the memory that a token takes.
inline constexpr std::int64_t kMaxMatchingSteps = 16'000'000;

/// Reads bytes by a grammar's rules. Its states and transitions are made as they are first needed, and after that a
/// byte costs one look into a table.
///
/// A state is the set of all places in the rules that the text can have reached. Each place has the set of places to
/// go back to when its rule ends, and readings that meet at a place share it, so nested choices do not multiply.
class Automaton {
 public:
  using State = std::int32_t;
  /// No text of the grammar starts with what has been read.
  static constexpr State kDead = 0;

  /// Refers to `rules`.
  explicit Automaton(const Rules& rules);

  State start();

  State next(State state, std::uint8_t byte) {
    const State known = table_[sets_[state].row + byte];
    return known != kUnknown ? known : learn(state, byte);
  }

  /// The same for a byte of a special token.
  State next_in_literal(State state, std::uint8_t byte) { return step(state, byte, true).to; }

  bool is_complete(State state) const { return state != kDead && places(state).front().node == kAccept; }
  bool must_end(State state) const { return is_complete(state) && places(state).size() == 1; }

  /// How many characters that need no escape can follow, whichever they are. It is 0 outside a string.
  std::int64_t room_in_string(State state) const;
  /// The state less the places that room_in_string() speaks for.
  State outside_strings(State state);

  void renew_budget() { steps_ = 0; }

  /// Whether so much has been learnt that it is time for keep_only().
  bool is_full() const;
  /// Forgets all other states, and returns the new number of this one.
  State keep_only(State state);

 private:
  static constexpr State kUnknown = -1;

  struct Place {
    NodeId node = kNowhere;
    /// How often the rule's loop has been entered.
    std::int64_t count = 0;
    /// A set of places, numbered as the states are and lower than any set that holds this place.
    State callers = kDead;

    auto operator<=>(const Place&) const = default;
  };

  struct Set {
    std::uint32_t begin = 0;
    std::uint32_t size = 0;
    /// Where its transitions start in the table. Row 0 knows none.
    std::uint32_t row = 0;
    /// The last call of settle() in which a rule returned to these places.
    std::uint32_t returned_in = 0;
  };

  /// Where a byte leads, and the bytes around it that do the same.
  struct Transition {
    State to = kDead;
    int first = 0;
    int last = 0;
  };

  /// Good until the next set is made.
  std::span<const Place> places(State state) const { return {places_.data() + sets_[state].begin, sets_[state].size}; }
  /// The number of a set, which is sorted and does not lie in `places_`.
  State intern(std::span<const Place> set);

  State learn(State state, std::uint8_t byte);
  Transition step(State state, std::uint8_t byte, bool literals_only);
  /// Follows `moving_` as far as it goes without reading a byte.
  State settle();
  /// Makes a state of `settled_`, with one place for all that differ only in their callers.
  State merge_settled();
  void spend(std::int64_t steps);

  const Rules* rules_;
  std::vector<Place> places_;
  std::vector<Set> sets_;
  std::unordered_multimap<std::uint64_t, State> sets_by_hash_;
  std::vector<State> table_;
  std::size_t places_kept_ = 0;
  std::int64_t steps_ = 0;
  std::uint32_t settlings_ = 0;
  std::vector<Place> moving_;
  std::vector<Place> settled_;
};

}  // namespace treadle::grammar
