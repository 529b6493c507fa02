#include "engine/roster.h"

#include <algorithm>

#include "base/sizes.h"
#include "ops/page_size.h"

namespace treadle {
namespace {

/// The shortest prompt is read first, but in one step of so many the oldest is, and so none is starved.
constexpr std::int64_t kOldestFirstEvery = 4;

/// Each scored token of a prompt takes a row of logits, which can be half a megabyte.
constexpr std::int64_t kMostScoredRows = 64;

bool is_decoding(const Sequence& sequence) { return sequence.pending() == 1 && !sequence.needs_encoding; }

std::int64_t work_left(const Sequence* sequence) {
  return sequence->pending() + (sequence->needs_encoding ? std::ssize(sequence->source) : 0);
}

std::int64_t in_whole_pages(std::int64_t tokens) { return tokens / kPageTokens * kPageTokens; }

}  // namespace

bool Roster::Seat::is_replying() const { return held_at || is_decoding(*sequence); }

Roster::Roster(Engine& engine, std::int64_t busy_chunk)
    : engine_(engine), scheduler_(engine.scheduler()), busy_chunk_(busy_chunk), prefixes_(scheduler_) {}

std::optional<std::int64_t> Roster::admit(Sequence& sequence, bool reuse_prefix) {
  const auto [prefix, seen] = reuse_prefix ? prefixes_.find(sequence) : PrefixCache::Match();
  if (reuse_prefix && follows_another(sequence, prefix)) return std::nullopt;
  if (!has_room(sequence, prefix)) return std::nullopt;

  scheduler_.adopt(sequence, prefix);
  for (const PageId slot : prefix.pages[kSlotPool]) engine_.copy_slot(slot, sequence.pages[kSlotPool].front());
  Seat& seat = seats_.emplace_back(Seat{&sequence});
  // Where it parts from earlier prompts, later ones may too. Its end serves a repeat of it, and a chat's next turn.
  want_copy(seat, seen);
  want_copy(seat, in_whole_pages(std::ssize(sequence.tokens) - 1));
  return sequence.computed + (sequence.needs_encoding ? 0 : std::ssize(sequence.source));
}

void Roster::remove(const Sequence& sequence) {
  if (const auto seat = seat_of(sequence); seat != seats_.end()) seats_.erase(seat);
}

std::vector<Roster::Seat>::iterator Roster::seat_of(const Sequence& sequence) {
  return std::ranges::find(seats_, &sequence, &Seat::sequence);
}

void Roster::want_copy(Seat& seat, std::int64_t position) const {
  if (scheduler_.uses(kSlotPool) && position > seat.sequence->computed) seat.copy_at.insert(position);
}

bool Roster::has_room(const Sequence& sequence, const Prefix& prefix) const {
  return std::ranges::all_of(kPools, [&](Pool pool) {
    const PageManager& pages = scheduler_.pages(pool);
    std::int64_t needed = scheduler_.pages_lacking(sequence, pool);
    for (const Seat& seat : seats_) needed += scheduler_.pages_lacking(*seat.sequence, pool);
    // A page that another holds costs nothing more, unless a window is to move off it.
    if (pool != kWindowPool) {
      needed -= std::ranges::count_if(prefix.pages[pool], [&](PageId page) { return pages.is_held(page); });
    }
    return needed <= pages.available();
  });
}

bool Roster::follows_another(const Sequence& sequence, const Prefix& prefix) {
  for (Seat& seat : seats_) {
    const Sequence& other = *seat.sequence;
    if (other.source != sequence.source) continue;
    if (other.needs_encoding) return true;
    const std::int64_t common = std::ranges::mismatch(sequence.tokens, other.tokens).in1 - sequence.tokens.begin();
    const std::int64_t shared = in_whole_pages(std::min(common, sequence.first_wanted));
    if (shared <= std::max(prefix.tokens, seat.held_at.value_or(other.computed))) continue;
    want_copy(seat, shared);
    return true;
  }
  return false;
}

std::vector<Slice> Roster::plan() {
  std::vector<Slice> step;
  const std::int64_t chunk = scheduler_.limits().chunk;
  // The replies are spread over the steps that can be under way at once.
  const auto replies = [&] { return std::ranges::count_if(seats_, &Seat::is_replying); };
  const std::int64_t most = std::min(chunk, ceil_divide(replies(), engine_.depth()));
  for (std::int64_t index = 0; index < size() && std::ssize(step) < most; ++index) {
    if (const Seat& seat = seats_[index]; !seat.held_at && is_decoding(*seat.sequence))
      add_slice(*seat.sequence, 1, step);
  }

  const std::int64_t decoding = std::ssize(step);
  std::int64_t room = chunk - decoding;
  // However many decode, the prompts get half of a busy chunk.
  if (replies() > 0) room = std::min(room, std::max(busy_chunk_ - decoding, (busy_chunk_ + 1) / 2));
  for (Sequence* sequence : readers()) {
    if (room > 0 && seat_of(*sequence) != seats_.end()) room -= add_slice(*sequence, room, step);
  }
  ++steps_;
  return step;
}

std::vector<Sequence*> Roster::readers() const {
  std::vector<Sequence*> found;
  for (const Seat& seat : seats_) {
    if (!seat.is_replying()) found.push_back(seat.sequence);
  }
  if (steps_ % kOldestFirstEvery != 0) std::ranges::stable_sort(found, {}, work_left);
  return found;
}

std::int64_t Roster::add_slice(Sequence& sequence, std::int64_t room, std::vector<Slice>& step) {
  const std::int64_t start = sequence.computed;
  std::int64_t wanted = start + std::min(sequence.pending(), room);
  wanted = std::min(wanted, std::max(start, sequence.first_wanted) + kMostScoredRows);
  if (const std::set<std::int64_t>& copy_at = seat_of(sequence)->copy_at; !copy_at.empty()) {
    wanted = std::min(wanted, *copy_at.begin());
  }

  while (true) {
    if (const std::int64_t stop = scheduler_.reserve(sequence, wanted); stop > start) {
      step.push_back({&sequence, start, stop});
      return sequence.needs_encoding ? std::ssize(sequence.source) + stop - start : stop - start;
    }
    // Its logits come within a few steps, and this sequence is then served before it.
    if (seats_.back().held_at) return 0;
    Sequence& newest = *seats_.back().sequence;
    seats_.pop_back();
    scheduler_.pause(newest);
    std::erase_if(step, [&](const Slice& slice) { return slice.sequence == &newest; });
    if (&newest == &sequence) return 0;
  }
}

void Roster::publish(const Slice& slice) {
  const Sequence& sequence = *slice.sequence;
  PageManager& slots = scheduler_.pages(kSlotPool);
  Seat& seat = *seat_of(sequence);
  seat.held_at.reset();
  if (seat.copy_at.erase(sequence.computed) > 0 && slots.available() > 0) {
    const PageId copy = slots.take();
    try {
      engine_.copy_slot(sequence.pages[kSlotPool].front(), copy);
      prefixes_.keep(sequence, copy);
    } catch (...) {
      slots.release({&copy, 1});
      throw;
    }
    slots.release({&copy, 1});
  } else if (slice.start == 0 || slice.start < in_whole_pages(sequence.computed)) {
    prefixes_.keep(sequence);
  }
}

}  // namespace treadle
