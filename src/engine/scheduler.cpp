#include "engine/scheduler.h"

#include <algorithm>

#include "base/fail.h"
#include "base/sizes.h"
#include "ops/page_size.h"

namespace treadle {
namespace {

/// The pools whose pages follow the sequence's own positions.
constexpr std::array kTokenPools{kFullPool, kWindowPool};

void want_from(Sequence& sequence, std::int64_t first_wanted) {
  sequence.first_wanted = first_wanted == kLastToken ? std::ssize(sequence.tokens) - 1 : first_wanted;
}

/// Makes `tokens` equal to `others`, which may be its own beginning, and returns how many were right already.
std::int64_t overwrite(std::vector<TokenId>& tokens, std::span<const TokenId> others) {
  const std::int64_t common = std::ranges::mismatch(others, tokens).in1 - others.begin();
  tokens.resize(common);
  tokens.insert(tokens.end(), others.begin() + common, others.end());
  return common;
}

}  // namespace

std::int64_t most_window_pages(const SchedulerLimits& limits) {
  // A window seldom starts where a page does, hence the one more.
  return std::min(ceil_divide(limits.context, kPageTokens), ceil_divide(limits.window + limits.chunk, kPageTokens) + 1);
}

void check_token(TokenId token, std::int64_t vocabulary) {
  if (token < 0 || token >= vocabulary) {
    fail<IndexError>("token id {} is outside the model's vocabulary, which runs from 0 to {}", token, vocabulary - 1);
  }
}

std::int64_t first_page_seen(std::int64_t position, std::int64_t window) {
  return std::max<std::int64_t>(position - window + 1, 0) / kPageTokens;
}

void check_prompt(std::span<const TokenId> prompt, std::int64_t vocabulary, std::int64_t context) {
  if (prompt.empty()) fail<ValueError>("the prompt is empty, and a model needs at least one token to go on from");
  if (std::ssize(prompt) > context) {
    fail<LimitError>("the prompt has {} tokens, but the context holds {}", prompt.size(), context);
  }
  for (const TokenId token : prompt) check_token(token, vocabulary);
}

Scheduler::Scheduler(const SchedulerLimits& limits)
    : limits_(limits), pools_(limits.pages.begin(), limits.pages.end()) {
  if (limits.start_token) check_token(*limits.start_token, limits.vocabulary);
  step_.reserve(limits.chunk);
}

bool Scheduler::every_pool(bool (*can)(Pool)) const {
  return std::ranges::all_of(kPools, [&](Pool pool) { return !uses(pool) || can(pool); });
}

SequenceHandle Scheduler::make_sequence() {
  SequenceHandle sequence(new Sequence, {this});
  sequence->tokens.reserve(limits_.context);
  if (limits_.start_token) sequence->source.reserve(limits_.context);
  for (const Pool pool : kPools) {
    if (uses(pool)) sequence->pages[pool].reserve(pool == kSlotPool ? 1 : ceil_divide(limits_.context, kPageTokens));
  }
  sequences_.push_back(sequence.get());
  return sequence;
}

void SequenceRemover::operator()(Sequence* sequence) const {
  for (const Pool pool : kPools) scheduler->truncate(*sequence, pool, 0);
  std::erase_if(scheduler->step_, [&](const Slice& slice) { return slice.sequence == sequence; });
  std::erase(scheduler->sequences_, sequence);
  delete sequence;
}

SequenceHandle Scheduler::add(std::span<const TokenId> prompt, std::int64_t first_wanted) {
  SequenceHandle sequence = make_sequence();
  reprompt(*sequence, prompt, first_wanted);
  return sequence;
}

void Scheduler::reprompt(Sequence& sequence, std::span<const TokenId> prompt, std::int64_t first_wanted) {
  check_prompt(prompt, limits_.vocabulary, limits_.context);
  std::int64_t common = 0;
  if (limits_.start_token) {
    // Every key of a source depends on all of its tokens, so only the very same source can be kept.
    if (!std::ranges::equal(prompt, sequence.source)) {
      overwrite(sequence.source, prompt);
      truncate(sequence, kSourcePool, 0);
      sequence.needs_encoding = true;
    }
    sequence.tokens.assign(1, *limits_.start_token);
  } else {
    common = overwrite(sequence.tokens, prompt);
  }
  want_from(sequence, first_wanted);
  rewind(sequence, std::min({common, sequence.computed, sequence.first_wanted}));
}

SequenceHandle Scheduler::fork(const Sequence& parent, std::int64_t first_wanted) {
  SequenceHandle child = make_sequence();
  overwrite(child->tokens, parent.tokens);
  overwrite(child->source, parent.source);
  child->needs_encoding = parent.needs_encoding;
  want_from(*child, first_wanted);

  const auto share = [&](Pool pool, std::int64_t count) {
    child->pages[pool].assign(parent.pages[pool].begin(), parent.pages[pool].begin() + count);
    pools_[pool].share(child->pages[pool]);
  };
  if (!parent.needs_encoding) share(kSourcePool, std::ssize(parent.pages[kSourcePool]));
  const std::int64_t full_pages = std::min(parent.computed, child->first_wanted) / kPageTokens;
  if (every_pool(can_fork) && reaches(parent, full_pages * kPageTokens)) {
    for (const Pool pool : kTokenPools) share(pool, uses(pool) ? full_pages : 0);
    child->computed = full_pages * kPageTokens;
  }
  return child;
}

void Scheduler::append(Sequence& sequence, TokenId token) const {
  check_token(token, limits_.vocabulary);
  if (std::ssize(sequence.tokens) == limits_.context)
    fail<LimitError>("the context of {} tokens is full", limits_.context);
  sequence.tokens.push_back(token);
}

void Scheduler::cut(Sequence& sequence, std::int64_t length) {
  sequence.tokens.resize(length);
  if (length < sequence.computed) rewind(sequence, length);
}

void Scheduler::pause(Sequence& sequence) {
  sequence.first_wanted = std::max(sequence.first_wanted, sequence.computed);
  sequence.computed = 0;
  sequence.needs_encoding = !sequence.source.empty();
  for (const Pool pool : kPools) truncate(sequence, pool, 0);
}

void Scheduler::adopt(Sequence& sequence, const Prefix& prefix) {
  sequence.computed = prefix.tokens;
  if (!prefix.pages[kSourcePool].empty()) sequence.needs_encoding = false;
  for (const Pool pool : kPools) {
    sequence.pages[pool] = prefix.pages[pool];
    pools_[pool].share(prefix.pages[pool]);
  }
  for (PageId& slot : sequence.pages[kSlotPool]) {
    // Having been shared, it is now the last to be taken. If it is taken all the same, it is filled already.
    pools_[kSlotPool].release({&slot, 1});
    slot = pools_[kSlotPool].take();
  }
}

bool Scheduler::reaches(const Sequence& sequence, std::int64_t position) const {
  const std::vector<PageId>& pages = sequence.pages[kWindowPool];
  const std::int64_t first = first_page_seen(position, limits_.window);
  return first >= std::ssize(pages) || pages[first] != kNoPage;
}

void Scheduler::rewind(Sequence& sequence, std::int64_t position) {
  if (position < sequence.computed && !every_pool(can_rewind)) position = 0;
  // The next token is written into the page where it stands, which a fork may be reading.
  const std::int64_t page = position / kPageTokens;
  for (const Pool pool : kTokenPools) {
    const std::vector<PageId>& pages = sequence.pages[pool];
    if (page < std::ssize(pages) && pools_[pool].is_shared(pages[page])) position = page * kPageTokens;
  }
  if (!reaches(sequence, position)) position = 0;

  sequence.computed = position;
  for (const Pool pool : kTokenPools) truncate(sequence, pool, ceil_divide(position, kPageTokens));
  if (position == 0) truncate(sequence, kSlotPool, 0);
}

void Scheduler::truncate(Sequence& sequence, Pool pool, std::int64_t count) {
  std::vector<PageId>& pages = sequence.pages[pool];
  if (count >= std::ssize(pages)) return;
  pools_[pool].release(std::span(pages).subspan(count));
  pages.resize(count);
}

void Scheduler::slide_window(Sequence& sequence, std::int64_t position) {
  std::vector<PageId>& pages = sequence.pages[kWindowPool];
  const std::int64_t first_kept = std::min(first_page_seen(position, limits_.window), std::ssize(pages));
  for (std::int64_t index = first_kept - 1; index >= 0 && pages[index] != kNoPage; --index) {
    pools_[kWindowPool].release({&pages[index], 1});
    pages[index] = kNoPage;
  }
}

std::span<const Slice> Scheduler::plan() {
  step_.clear();
  std::int64_t room = limits_.chunk;
  bool any_pending = false;
  for (const bool decoding : {true, false}) {
    for (Sequence* sequence : sequences_) {
      if (room == 0 || sequence->pending() == 0 || (sequence->pending() == 1) != decoding) continue;
      any_pending = true;
      const std::int64_t start = sequence->computed;
      const std::int64_t stop = reserve(*sequence, start + std::min(sequence->pending(), room));
      if (stop > start) step_.push_back({sequence, start, stop});
      room -= stop - start;
    }
  }
  if (!any_pending || !step_.empty()) return step_;
  const std::int64_t total = pools_[exhausted_].total();
  if (exhausted_ == kSlotPool) fail<LimitError>("the recurrent state has room for {} sequences, and is full", total);
  fail<LimitError>("the KV cache of {} tokens is full", total * kPageTokens);
}

std::span<const Slice> Scheduler::plan(std::span<const Slice> chosen) {
  step_.assign(chosen.begin(), chosen.end());
  return step_;
}

std::int64_t Scheduler::pages_for(const Sequence& sequence, Pool pool, std::int64_t stop) const {
  if (!uses(pool)) return 0;
  if (pool == kSlotPool) return 1;
  return ceil_divide(pool == kSourcePool ? std::ssize(sequence.source) : stop, kPageTokens);
}

std::int64_t Scheduler::pages_lacking(const Sequence& sequence, Pool pool) const {
  const std::vector<PageId>& pages = sequence.pages[pool];
  const std::int64_t ahead = pages_for(sequence, pool, std::ssize(sequence.tokens)) - std::ssize(pages);
  if (pool != kWindowPool) return ahead;
  return std::min(ahead, most_window_pages(limits_) - (std::ssize(pages) - std::ranges::count(pages, kNoPage)));
}

std::int64_t Scheduler::reserve(Sequence& sequence, std::int64_t stop) {
  const std::int64_t start = sequence.computed;
  // A slice as long as a chunk needs this much. A shorter one keeps it, so that the sequence can rewind as far.
  slide_window(sequence, stop - limits_.chunk);

  for (const Pool pool : kPools) {
    const std::int64_t most = std::ssize(sequence.pages[pool]) + pools_[pool].available();
    if (pages_for(sequence, pool, stop) <= most) continue;
    exhausted_ = pool;
    stop = pool == kSourcePool || pool == kSlotPool ? start : most * kPageTokens;
    if (stop == start) return start;
  }
  for (const Pool pool : kPools) {
    std::vector<PageId>& pages = sequence.pages[pool];
    while (std::ssize(pages) < pages_for(sequence, pool, stop)) pages.push_back(pools_[pool].take());
  }
  return stop;
}

void Scheduler::advance() {
  for (const Slice& slice : step_) {
    slice.sequence->computed = slice.stop;
    slice.sequence->needs_encoding = false;
  }
}

void Scheduler::abandon() {
  if (every_pool(can_rewind)) return;
  for (const Slice& slice : step_) {
    // The logits that it has given are not given again.
    slice.sequence->first_wanted = std::max(slice.sequence->first_wanted, slice.start);
    rewind(*slice.sequence, 0);
  }
}

}  // namespace treadle
