#include "engine/scheduler.h"

#include <algorithm>

#include "base/fail.h"
#include "base/sizes.h"
#include "ops/paged_attention.h"

namespace treadle {
namespace {

void check_token(TokenId token, std::int64_t vocabulary) {
  if (token < 0 || token >= vocabulary) {
    fail<IndexError>("token id {} is outside the model's vocabulary, which runs from 0 to {}", token, vocabulary - 1);
  }
}

}  // namespace

void check_prompt(std::span<const TokenId> prompt, std::int64_t vocabulary, std::int64_t context) {
  if (prompt.empty()) fail<ValueError>("the prompt is empty, and a model needs at least one token to go on from");
  if (std::ssize(prompt) > context) {
    fail<LimitError>("the prompt has {} tokens, but the context holds {}", prompt.size(), context);
  }
  for (const TokenId token : prompt) check_token(token, vocabulary);
}

Scheduler::Scheduler(const SchedulerLimits& limits) : limits_(limits), pages_(limits.pages) {
  step_.reserve(limits.chunk);
}

SequenceHandle Scheduler::add(std::span<const TokenId> prompt, std::int64_t first_wanted) {
  check_prompt(prompt, limits_.vocabulary, limits_.context);
  SequenceHandle sequence(new Sequence{.first_wanted = first_wanted}, {this});
  sequence->tokens.reserve(limits_.context);
  sequence->tokens.assign(prompt.begin(), prompt.end());
  sequence->pages.reserve(ceil_divide(limits_.context, kPageTokens));
  sequences_.push_back(sequence.get());
  return sequence;
}

SequenceHandle Scheduler::fork(const Sequence& parent, std::int64_t first_wanted) {
  SequenceHandle child = add(parent.tokens, first_wanted);
  const std::int64_t shared = std::min(parent.computed, first_wanted) / kPageTokens;
  child->pages.assign(parent.pages.begin(), parent.pages.begin() + shared);
  child->computed = shared * kPageTokens;
  pages_.share(child->pages);
  return child;
}

void Scheduler::append(Sequence& sequence, TokenId token) const {
  check_token(token, limits_.vocabulary);
  if (std::ssize(sequence.tokens) == limits_.context)
    fail<LimitError>("the context of {} tokens is full", limits_.context);
  sequence.tokens.push_back(token);
}

void SequenceRemover::operator()(Sequence* sequence) const {
  scheduler->pages_.release(sequence->pages);
  std::erase_if(scheduler->step_, [&](const Slice& slice) { return slice.sequence == sequence; });
  std::erase(scheduler->sequences_, sequence);
  delete sequence;
}

std::span<const Slice> Scheduler::plan() {
  step_.clear();
  std::int64_t room = limits_.chunk;
  bool any_pending = false;
  for (const bool decoding : {true, false}) {
    for (Sequence* sequence : sequences_) {
      if (sequence->pending() == 0 || (sequence->pending() == 1) != decoding) continue;
      any_pending = true;
      room -= schedule(*sequence, room);
    }
  }
  if (any_pending && step_.empty()) {
    fail<LimitError>("the KV cache of {} tokens is full", pages_.total() * kPageTokens);
  }
  return step_;
}

std::int64_t Scheduler::schedule(Sequence& sequence, std::int64_t room) {
  const std::int64_t reach = (std::ssize(sequence.pages) + pages_.available()) * kPageTokens;
  const std::int64_t count = std::min({sequence.pending(), room, reach - sequence.computed});
  if (count == 0) return 0;
  const std::int64_t stop = sequence.computed + count;
  while (std::ssize(sequence.pages) * kPageTokens < stop) sequence.pages.push_back(pages_.take());
  step_.push_back({&sequence, sequence.computed, stop});
  return count;
}

void Scheduler::advance() {
  for (const Slice& slice : step_) slice.sequence->computed = slice.stop;
}

}  // namespace treadle
