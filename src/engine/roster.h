#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "engine/engine.h"
#include "engine/prefix_cache.h"

namespace treadle {

/// The sequences that run together in one engine. It lets them in, gives them the state that others have left, chooses
/// their tokens for each step, and pauses the newest when the cache is full. So the oldest always gets on.
class Roster {
 public:
  /// See BatcherOptions for `busy_chunk`.
  Roster(Engine& engine, std::int64_t busy_chunk);

  std::int64_t size() const { return std::ssize(seats_); }
  bool is_full() const { return size() >= scheduler_.limits().sequences; }

  /// Lets in a sequence that has no state, and returns how many tokens, of it and of its source, it need not compute.
  /// Returns nothing if it has to wait: for room for all of its tokens, or for a prefix that another is still reading.
  std::optional<std::int64_t> admit(Sequence& sequence, bool reuse_prefix);

  /// Passes over one that is not here.
  void remove(const Sequence& sequence);

  /// The next step, for which the sequences have their pages. Those that it had to pause have left, newest first.
  std::vector<Slice> plan();

  /// Leaves a sequence out of every step, and does not pause it, until this slice of it is published.
  void hold(const Slice& slice) { seat_of(*slice.sequence)->held_at = slice.start; }

  /// Offers to later sequences what a slice has computed. No guess may be left in its sequence.
  void publish(const Slice& slice);

  /// Lets no later sequence take anything that this one has computed or read.
  void distrust(const Sequence& sequence) { prefixes_.forget(sequence); }

 private:
  struct Seat {
    Sequence* sequence = nullptr;
    /// Recurrent state can be reused only where a copy was made. These are the positions that are worth one.
    std::set<std::int64_t> copy_at;
    /// While its logits are on their way: how much of it has been published.
    std::optional<std::int64_t> held_at;

    bool is_replying() const;
  };

  std::vector<Seat>::iterator seat_of(const Sequence& sequence);
  void want_copy(Seat& seat, std::int64_t position) const;
  bool has_room(const Sequence& sequence, const Prefix& prefix) const;
  /// Whether a running sequence will soon have computed more of this one than the prefix has.
  bool follows_another(const Sequence& sequence, const Prefix& prefix);

  /// Those that lack more than one token, or their source, in the order in which this step serves them.
  std::vector<Sequence*> readers() const;
  /// Adds a slice of at most `room` tokens, if need be by pausing others, and returns the work that it is in tokens.
  std::int64_t add_slice(Sequence& sequence, std::int64_t room, std::vector<Slice>& step);

  Engine& engine_;
  Scheduler& scheduler_;
  std::int64_t busy_chunk_;
  PrefixCache prefixes_;
  /// Oldest first.
  std::vector<Seat> seats_;
  std::int64_t steps_ = 0;
};

}  // namespace treadle
