#include "text/grammar/automaton.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"

namespace treadle::grammar {
namespace {

constexpr int kBytes = 256;
/// Looking at a place is one step. Moving, sorting and storing one counts as this many.
constexpr std::int64_t kStepsToMove = 16;
constexpr std::size_t kCacheBytes = std::size_t{4} << 20U;

}  // namespace

Automaton::Automaton(const Rules& rules) : rules_(&rules), table_(kBytes, kUnknown) { intern({}); }

Automaton::State Automaton::start() {
  moving_ = {{rules_->start, 0, intern(std::array{Place{kAccept}})}};
  return settle();
}

void Automaton::spend(std::int64_t steps) {
  steps_ += steps;
  if (steps_ <= kMaxMatchingSteps) return;
  fail<LimitError>("the reply can be read by its schema in too many ways: one token passes the limit of {} steps",
                   kMaxMatchingSteps);
}

Automaton::State Automaton::intern(std::span<const Place> set) {
  std::uint64_t hash = 0;
  for (const Place& place : set) {
    for (const std::uint64_t part : std::array<std::int64_t, 3>{place.node, place.count, place.callers}) {
      hash = (hash ^ (hash >> 32U) ^ part) * 0x9E3779B97F4A7C15;
    }
  }
  for (auto [entry, end] = sets_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (std::ranges::equal(places(entry->second), set)) return entry->second;
  }
  places_.insert(places_.end(), set.begin(), set.end());
  sets_.push_back({static_cast<std::uint32_t>(places_.size() - set.size()), static_cast<std::uint32_t>(set.size())});
  return sets_by_hash_.emplace(hash, static_cast<State>(sets_.size() - 1))->second;
}

Automaton::State Automaton::learn(State state, std::uint8_t byte) {
  if (sets_[state].row == 0) {
    spend(kBytes);
    table_.resize(table_.size() + kBytes, kUnknown);
    sets_[state].row = table_.size() - kBytes;
  }
  const Transition transition = step(state, byte, false);
  const auto row = table_.begin() + sets_[state].row;
  std::fill(row + transition.first, row + transition.last + 1, transition.to);
  return transition.to;
}

Automaton::Transition Automaton::step(State state, std::uint8_t byte, bool literals_only) {
  int first = 0;
  int last = kBytes - 1;
  moving_.clear();
  for (const Place& place : places(state)) {
    const std::vector<Edge>& edges = rules_->nodes[place.node].edges;
    spend(std::ssize(edges));
    for (const Edge& edge : edges) {
      if (edge.last < byte) {
        first = std::max(first, edge.last + 1);
      } else if (edge.first > byte) {
        last = std::min(last, edge.first - 1);
      } else if (edge.literal || !literals_only) {
        first = std::max<int>(first, edge.first);
        last = std::min<int>(last, edge.last);
        moving_.push_back({edge.to, place.count, place.callers});
      }
    }
  }
  return {moving_.empty() ? kDead : settle(), first, last};
}

Automaton::State Automaton::settle() {
  ++settlings_;
  settled_.clear();
  while (!moving_.empty()) {
    spend(kStepsToMove);
    const auto [id, count, callers] = moving_.back();
    moving_.pop_back();
    const Node& node = rules_->nodes[id];
    if (id == kReturn) {
      if (std::exchange(sets_[callers].returned_in, settlings_) == settlings_) continue;
      moving_.insert(moving_.end(), places(callers).begin(), places(callers).end());
    } else if (node.kind == Node::Kind::call) {
      moving_.push_back({node.inner, 0, intern(std::array{Place{node.next, count, callers}})});
    } else if (node.kind == Node::Kind::loop) {
      // With no upper limit, counting past the lower would only make new states.
      const bool counts = node.count.most != kUnbounded || count < node.count.least;
      if (count < node.count.most) moving_.push_back({node.inner, count + (counts ? 1 : 0), callers});
      if (count >= node.count.least) moving_.push_back({node.next, 0, callers});
    } else {
      if (!node.edges.empty() || id == kAccept) settled_.push_back({id, count, callers});
      for (const NodeId jump : node.jumps) moving_.push_back({jump, count, callers});
    }
  }
  return merge_settled();
}

Automaton::State Automaton::merge_settled() {
  const auto make_set = [](std::vector<Place>& list) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
  };
  make_set(settled_);
  auto merged = settled_.begin();
  for (auto begin = settled_.begin(); begin != settled_.end();) {
    Place place = *begin;
    const auto end = std::find_if(begin, settled_.end(), [&](const Place& other) {
      return other.node != place.node || other.count != place.count;
    });
    if (end - begin > 1) {
      std::vector<Place> callers;
      for (const Place& same : std::span(begin, end)) {
        spend(kStepsToMove * sets_[same.callers].size);
        callers.insert(callers.end(), places(same.callers).begin(), places(same.callers).end());
      }
      make_set(callers);
      place.callers = intern(callers);
    }
    *merged++ = place;
    begin = end;
  }
  return intern(std::span(settled_.begin(), merged));
}

std::int64_t Automaton::room_in_string(State state) const {
  std::int64_t room = 0;
  for (const Place& place : places(state)) {
    const Node& node = rules_->nodes[place.node];
    if (!node.open_string) continue;
    // The loop has already counted the character that starts here.
    room = std::max(room, node.count.most == kUnbounded ? kUnbounded : node.count.most - place.count + 1);
  }
  return room;
}

Automaton::State Automaton::outside_strings(State state) {
  settled_.assign(places(state).begin(), places(state).end());
  std::erase_if(settled_, [&](const Place& place) { return rules_->nodes[place.node].open_string; });
  return intern(settled_);
}

bool Automaton::is_full() const {
  // Twice what the last clearing had to keep is free, so that deep nesting does not bring one on at every token.
  return places_.size() * sizeof(Place) + table_.size() * sizeof(State) >
         kCacheBytes + 2 * places_kept_ * sizeof(Place);
}

Automaton::State Automaton::keep_only(State state) {
  std::vector<bool> needed(state + 1);
  needed[state] = true;
  for (State set = state; set > kDead; --set) {
    if (!needed[set]) continue;
    for (const Place& place : places(set)) needed[place.callers] = true;
  }

  // The new numbers are in the order of the old, so the sets stay sorted.
  Automaton fresh(*rules_);
  std::vector<State> renumbered(state + 1, kDead);
  for (State set = kDead + 1; set <= state; ++set) {
    if (!needed[set]) continue;
    settled_.assign(places(set).begin(), places(set).end());
    for (Place& place : settled_) place.callers = renumbered[place.callers];
    renumbered[set] = fresh.intern(settled_);
  }
  fresh.places_kept_ = fresh.places_.size();
  *this = std::move(fresh);
  return renumbered[state];
}

}  // namespace treadle::grammar
