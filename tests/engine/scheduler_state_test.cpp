// The scheduler with windows, slots and sources.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <tuple>

#include "engine/scheduler.h"
#include "ops/page_size.h"
#include "support/errors.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

using Tokens = std::vector<TokenId>;

/// For three sequences. A window of 40 and a chunk of 24 touch at most 3 pages.
SchedulerLimits limits_with(std::initializer_list<Pool> pools) {
  constexpr ByPool<std::int64_t> pages{30, 9, 30, 3};
  SchedulerLimits limits{.vocabulary = 10, .context = 320, .chunk = 24};
  for (const Pool pool : pools) limits.pages[pool] = pages[pool];
  if (limits.pages[kWindowPool] > 0) limits.window = 40;
  if (limits.pages[kSourcePool] > 0) limits.start_token = 9;
  return limits;
}

void catch_up(Scheduler& scheduler) {
  while (!scheduler.plan().empty()) scheduler.advance();
}

/// How many tokens a computed sequence of 200 keeps, if a new prompt has only the first `common` of them.
std::int64_t kept(std::initializer_list<Pool> pools, std::int64_t common) {
  Scheduler scheduler(limits_with(pools));
  const SequenceHandle sequence = scheduler.add(Tokens(200, 1), kLastToken);
  catch_up(scheduler);
  Tokens prompt(common, 1);
  prompt.resize(210, 2);
  scheduler.reprompt(*sequence, prompt, kLastToken);
  EXPECT_EQ(sequence->tokens, prompt);
  return sequence->computed;
}

TEST(Reprompt, KeepsAsMuchAsEachKindOfStateCan) {
  EXPECT_EQ(kept({kFullPool}, 5), 5);
  EXPECT_EQ(kept({kFullPool, kWindowPool}, 200 - 24), 200 - 24) << "a window can go back by a chunk";
  EXPECT_EQ(kept({kFullPool, kWindowPool}, 100), 0);
  EXPECT_EQ(kept({kFullPool, kSlotPool}, 200), 200);
  EXPECT_EQ(kept({kFullPool, kSlotPool}, 199), 0);
}

TEST(Reprompt, ComputesWantedLogitsAgainAndLeavesAForksPagesAlone) {
  Scheduler scheduler(limits_with({kFullPool}));
  const SequenceHandle sequence = scheduler.add(Tokens(70, 1), kLastToken);
  catch_up(scheduler);
  scheduler.reprompt(*sequence, sequence->tokens, kLastToken);
  EXPECT_EQ(sequence->computed, 69);
  const SequenceHandle child = scheduler.fork(*sequence, kNoLogits);
  scheduler.reprompt(*sequence, Tokens(50, 1), kLastToken);
  EXPECT_EQ(sequence->computed, 32);
  EXPECT_TRUE(throws<LimitError>([&] { scheduler.reprompt(*sequence, Tokens(321, 2), 0); }, {"321"}));
  EXPECT_EQ(sequence->tokens, Tokens(50, 1));
}

TEST(Source, IsKeptOnlyIfItIsTheSame) {
  Scheduler scheduler(limits_with({kFullPool, kSourcePool}));
  const SequenceHandle sequence = scheduler.add(Tokens(100, 1), kLastToken);
  EXPECT_EQ(sequence->tokens, Tokens{9});
  catch_up(scheduler);
  EXPECT_EQ(scheduler.pages(kSourcePool).available(), 26);
  EXPECT_FALSE(scheduler.fork(*sequence, 0)->needs_encoding);
  scheduler.reprompt(*sequence, Tokens(100, 1), kLastToken);
  EXPECT_FALSE(sequence->needs_encoding);
  scheduler.reprompt(*sequence, Tokens(99, 1), kLastToken);
  EXPECT_TRUE(sequence->needs_encoding);
}

TEST(Source, IsEncodedAgainAfterAPause) {
  Scheduler scheduler(limits_with({kFullPool, kSourcePool}));
  const SequenceHandle sequence = scheduler.add(Tokens(100, 1), kLastToken);
  catch_up(scheduler);
  scheduler.append(*sequence, 2);
  scheduler.pause(*sequence);
  EXPECT_EQ(scheduler.pages(kSourcePool).available(), 30);
  EXPECT_TRUE(sequence->needs_encoding);
  EXPECT_EQ(sequence->first_wanted, 1) << "the logits that it has given are not given again";
}

TEST(Slots, ASequenceWaitsForOne) {
  Scheduler scheduler(limits_with({kSlotPool}));
  std::vector<SequenceHandle> sequences(4);
  for (SequenceHandle& sequence : sequences) sequence = scheduler.add(Tokens(2, 1), kLastToken);
  EXPECT_TRUE(throws<LimitError>([&] { catch_up(scheduler); }, {"recurrent", "3 sequences"}));
  sequences[0].reset();
  catch_up(scheduler);
  EXPECT_EQ(sequences[3]->computed, 2);
}

/// Stands in for a runner. Where that would keep a token's state, this keeps all that the state depends on.
class Ledger {
 public:
  explicit Ledger(const SchedulerLimits& limits) : limits_(limits) {}

  void run(const Slice& slice) {
    const Sequence& sequence = *slice.sequence;
    for (std::int64_t at = 0; at < std::ssize(sequence.source); ++at) {
      if (sequence.needs_encoding) cell(sequence, kSourcePool, at) = history(sequence, 0);
      ASSERT_EQ(cell(sequence, kSourcePool, at), history(sequence, 0));
    }
    for (const Pool pool : {kFullPool, kWindowPool}) {
      if (limits_.pages[pool] == 0) continue;
      for (std::int64_t at = slice.start; at < slice.stop; ++at) cell(sequence, pool, at) = history(sequence, at + 1);
      const std::int64_t first = pool == kWindowPool ? std::max<std::int64_t>(slice.start - limits_.window + 1, 0) : 0;
      for (std::int64_t at = first; at < slice.stop; ++at) {
        ASSERT_EQ(cell(sequence, pool, at), history(sequence, at + 1)) << "pool " << pool << ", position " << at;
      }
    }
    if (limits_.pages[kSlotPool] == 0) return;
    std::uint64_t& slot = cell(sequence, kSlotPool, 0);
    ASSERT_TRUE(slice.start == 0 || slot == history(sequence, slice.start));
    slot = history(sequence, slice.stop);
  }

 private:
  /// A hash of the source and of the first `count` tokens.
  static std::uint64_t history(const Sequence& sequence, std::int64_t count) {
    std::uint64_t hash = 1;
    for (const TokenId token : sequence.source) hash = hash * 37 + token;
    for (const TokenId token : std::span(sequence.tokens).first(count)) hash = hash * 31 + token;
    return hash;
  }

  std::uint64_t& cell(const Sequence& sequence, Pool pool, std::int64_t position) {
    const PageId page = sequence.pages[pool].at(position / kPageTokens);
    EXPECT_TRUE(page >= 0 && page < limits_.pages[pool]) << "pool " << pool << ", position " << position;
    return cells_[{pool, page, position % kPageTokens}];
  }

  SchedulerLimits limits_;
  std::map<std::tuple<Pool, PageId, std::int64_t>, std::uint64_t> cells_;
};

/// Three sequences are added, forked, cut back, extended and dropped at random, and some steps fail once they have run.
void shuffle_sequences(const SchedulerLimits& limits) {
  Scheduler scheduler(limits);
  Ledger ledger(limits);
  std::mt19937 random(1);
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  const auto longer = [&](Tokens tokens) {
    for (std::int64_t count = 1 + below(60); count > 0 && std::ssize(tokens) < limits.context; --count) {
      tokens.push_back(static_cast<TokenId>(below(limits.vocabulary)));
    }
    return tokens;
  };

  std::vector<SequenceHandle> sequences(3);
  std::int64_t longest = 0;
  for (int round = 0; round < 1500 && !testing::Test::HasFailure(); ++round) {
    SequenceHandle& sequence = sequences[below(3)];
    const SequenceHandle& other = sequences[below(3)];
    const std::int64_t choice = below(12);
    if (!sequence || choice == 0) {
      sequence = other && below(2) == 0 ? scheduler.fork(*other, kLastToken) : scheduler.add(longer({}), kLastToken);
    } else if (choice <= 2) {
      Tokens prompt = sequence->tokens;
      prompt.resize(prompt.size() - below(std::min<std::int64_t>(choice == 1 ? 30 : 150, std::ssize(prompt))));
      scheduler.reprompt(*sequence, longer(prompt), kLastToken);
    } else if (choice <= 5) {
      const Tokens tokens = longer(sequence->tokens);
      for (const TokenId token : std::span(tokens).subspan(sequence->tokens.size())) scheduler.append(*sequence, token);
    }
    for (std::int64_t steps = below(4); steps > 0; --steps) {
      for (const Slice& slice : scheduler.plan()) {
        ledger.run(slice);
        longest = std::max(longest, slice.stop);
      }
      below(40) == 0 ? scheduler.abandon() : scheduler.advance();
    }
  }
  EXPECT_GT(longest, 200) << "the sequences should go far past the window";
  sequences.clear();
  for (const Pool pool : kPools) EXPECT_EQ(scheduler.pages(pool).available(), limits.pages[pool]);
}

TEST(RandomUse, OfFullAttention) { shuffle_sequences(limits_with({kFullPool})); }
TEST(RandomUse, OfWindows) { shuffle_sequences(limits_with({kWindowPool})); }
TEST(RandomUse, OfWindowsAndFullAttention) { shuffle_sequences(limits_with({kFullPool, kWindowPool})); }
TEST(RandomUse, OfSlots) { shuffle_sequences(limits_with({kSlotPool})); }
TEST(RandomUse, OfSources) { shuffle_sequences(limits_with({kFullPool, kSourcePool})); }
TEST(RandomUse, OfEveryPool) { shuffle_sequences(limits_with({kFullPool, kWindowPool, kSourcePool, kSlotPool})); }

}  // namespace
}  // namespace treadle::test
