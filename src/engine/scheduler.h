#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/page_manager.h"
#include "engine/pools.h"
#include "engine/sequence.h"

namespace treadle {

struct SchedulerLimits {
  std::int64_t vocabulary = 0;
  /// The longest sequence, and the longest source.
  std::int64_t context = 0;
  /// The most tokens in one step.
  std::int64_t chunk = 0;
  /// 0 for a pool on which no layer draws.
  ByPool<std::int64_t> pages{};
  /// The longest window of any layer.
  std::int64_t window = 0;
  /// Where the decoder of an encoder-decoder starts. Nothing in any other model.
  std::optional<TokenId> start_token;
  /// How many sequences the pools were sized for.
  std::int64_t sequences = 1;
  /// What all of them can hold together. Nothing if no state grows with the tokens.
  std::optional<std::int64_t> cache_tokens;
};

class Scheduler;

struct SequenceRemover {
  Scheduler* scheduler = nullptr;
  void operator()(Sequence* sequence) const;
};

/// Keeps a sequence in its scheduler, which must outlive it. When it goes, the work stops and the pages are freed.
using SequenceHandle = std::unique_ptr<Sequence, SequenceRemover>;

/// Gives the sequences their pages, and chooses the tokens of each step. It never sees a tensor.
/// Only add() and fork() allocate.
class Scheduler {
 public:
  explicit Scheduler(const SchedulerLimits& limits);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  const SchedulerLimits& limits() const { return limits_; }
  const PageManager& pages(Pool pool) const { return pools_[pool]; }
  PageManager& pages(Pool pool) { return pools_[pool]; }
  bool uses(Pool pool) const { return limits_.pages[pool] > 0; }
  /// Whether all the pools that the model uses can do a thing.
  bool every_pool(bool (*can)(Pool)) const;

  /// `first_wanted` is a position, kLastToken or kNoLogits. For an encoder-decoder the prompt is the source, and the
  /// sequence's one token, at position 0, is the start token. Throws what check_prompt() does.
  SequenceHandle add(std::span<const TokenId> prompt, std::int64_t first_wanted);

  /// Makes a sequence what add() would give, but keeps the state of the tokens that the old and the new begin with, as
  /// far as the model can rewind; `computed` then says how many. If it throws, the sequence is as it was.
  void reprompt(Sequence& sequence, std::span<const TokenId> prompt, std::int64_t first_wanted);

  /// A copy of `parent` that shares its full pages before `first_wanted`, as far as the model can fork, and computes
  /// the rest again.
  SequenceHandle fork(const Sequence& parent, std::int64_t first_wanted);

  /// Throws IndexError for a token outside the vocabulary, and LimitError if the context is full.
  void append(Sequence& sequence, TokenId token) const;

  /// Drops the tokens from `length` on, and as much of the state as that takes.
  void cut(Sequence& sequence, std::int64_t length);

  /// Frees all of a sequence's pages. It will be computed again, but for the logits that it has given.
  void pause(Sequence& sequence);

  /// Lets a sequence that has no state go on from a prefix of it. In place of the prefix's slot it gets one of its
  /// own, which must be available, and which the caller fills.
  void adopt(Sequence& sequence, const Prefix& prefix);

  /// The most pages that the sequence takes, beyond those that it has, to compute all of its tokens.
  std::int64_t pages_lacking(const Sequence& sequence, Pool pool) const;

  /// Gives the sequence pages for a slice that ends at `stop`, at most a chunk ahead. Returns where the slice can end,
  /// which is earlier if pages ran out.
  std::int64_t reserve(Sequence& sequence, std::int64_t stop);

  /// Chooses the next step: first each sequence that lacks one token, then slices of the prompts in their order of
  /// arrival. A sequence for which no page is left waits. The result is empty if nothing is pending, and good until the
  /// next call. Throws LimitError if all that is pending would wait.
  std::span<const Slice> plan();

  /// Takes the caller's step in place of that: reserved slices of different sequences, within a chunk in all.
  std::span<const Slice> plan(std::span<const Slice> chosen);

  /// Records that the planned step has run.
  void advance();

  /// Records that it failed, perhaps half way. Its tokens will be planned again.
  void abandon();

 private:
  friend SequenceRemover;

  SequenceHandle make_sequence();

  /// Whether the sequence still has the windowed pages that a token at `position` sees.
  bool reaches(const Sequence& sequence, std::int64_t position) const;
  /// Takes the computed tokens back to `position`, or further if the state cannot go on from there.
  void rewind(Sequence& sequence, std::int64_t position);
  /// Gives back all but the first `count` pages.
  void truncate(Sequence& sequence, Pool pool, std::int64_t count);
  /// Gives back the windowed pages that no token from `position` on sees.
  void slide_window(Sequence& sequence, std::int64_t position);

  /// How many pages of a pool the sequence has once it has reached `stop`, counting those left behind.
  std::int64_t pages_for(const Sequence& sequence, Pool pool, std::int64_t stop) const;

  SchedulerLimits limits_;
  std::vector<PageManager> pools_;
  /// In their order of arrival.
  std::vector<Sequence*> sequences_;
  std::vector<Slice> step_;
  /// The last one that held a sequence back.
  Pool exhausted_ = kFullPool;
};

/// The first page that a token at `position` sees.
std::int64_t first_page_seen(std::int64_t position, std::int64_t window);

/// The most windowed pages that one sequence holds.
std::int64_t most_window_pages(const SchedulerLimits& limits);

/// Throws IndexError for a token outside the vocabulary.
void check_token(TokenId token, std::int64_t vocabulary);

/// Throws ValueError if the prompt is empty, LimitError if it is longer than the context, and IndexError for a token
/// outside the vocabulary.
void check_prompt(std::span<const TokenId> prompt, std::int64_t vocabulary, std::int64_t context);

}  // namespace treadle
