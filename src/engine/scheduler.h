#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/page_manager.h"
#include "engine/sequence.h"

namespace treadle {

struct SchedulerLimits {
  std::int64_t vocabulary = 0;
  /// The longest sequence.
  std::int64_t context = 0;
  /// The most tokens in one step.
  std::int64_t chunk = 0;
  std::int64_t pages = 0;

  bool operator==(const SchedulerLimits&) const = default;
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
  const PageManager& pages() const { return pages_; }

  /// Throws what check_prompt() does.
  SequenceHandle add(std::span<const TokenId> prompt, std::int64_t first_wanted);

  /// A copy of `parent` that shares its full pages before `first_wanted`, and computes the rest again.
  SequenceHandle fork(const Sequence& parent, std::int64_t first_wanted);

  /// Throws IndexError for a token outside the vocabulary, and LimitError if the context is full.
  void append(Sequence& sequence, TokenId token) const;

  /// Chooses the next step: first each sequence that lacks one token, then slices of the prompts in their order of
  /// arrival. A sequence for which no page is left waits. The result is empty if nothing is pending, and good until the
  /// next call. Throws LimitError if all that is pending would wait.
  std::span<const Slice> plan();

  /// Records that the planned step has run.
  void advance();

 private:
  friend SequenceRemover;

  /// Returns how many tokens it added to the step, which is at most `room`.
  std::int64_t schedule(Sequence& sequence, std::int64_t room);

  SchedulerLimits limits_;
  PageManager pages_;
  /// In their order of arrival.
  std::vector<Sequence*> sequences_;
  std::vector<Slice> step_;
};

/// Throws ValueError if the prompt is empty, LimitError if it is longer than the context, and IndexError for a token
/// outside the vocabulary.
void check_prompt(std::span<const TokenId> prompt, std::int64_t vocabulary, std::int64_t context);

}  // namespace treadle
