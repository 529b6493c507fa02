#include "engine/scheduler.h"

#include <gtest/gtest.h>

#include <tuple>

#include "support/errors.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

using Step = std::vector<std::tuple<const Sequence*, std::int64_t, std::int64_t>>;

constexpr SchedulerLimits kLimits{.vocabulary = 10, .context = 100, .chunk = 40, .pages = {5}};

std::vector<TokenId> ones(std::size_t count) { return std::vector<TokenId>(count, 1); }

Step step(Scheduler& scheduler) {
  Step slices;
  for (const Slice& slice : scheduler.plan()) slices.emplace_back(slice.sequence, slice.start, slice.stop);
  scheduler.advance();
  return slices;
}

TEST(Scheduler, DecodingGoesFirstAndPromptsAreSliced) {
  Scheduler scheduler(kLimits);
  const SequenceHandle prompt = scheduler.add(ones(90), 89);
  const SequenceHandle chat = scheduler.add(ones(1), 0);
  const SequenceHandle late = scheduler.add(ones(30), 29);
  EXPECT_EQ(step(scheduler), (Step{{chat.get(), 0, 1}, {prompt.get(), 0, 39}}));
  scheduler.append(*chat, 2);
  EXPECT_EQ(step(scheduler), (Step{{chat.get(), 1, 2}, {prompt.get(), 39, 78}}));
  EXPECT_EQ(step(scheduler), (Step{{prompt.get(), 78, 90}, {late.get(), 0, 28}}));
  EXPECT_EQ(step(scheduler), (Step{{late.get(), 28, 30}}));
  EXPECT_EQ(step(scheduler), Step());
}

TEST(Scheduler, AStepThatDidNotRunIsPlannedAgain) {
  Scheduler scheduler(kLimits);
  const SequenceHandle sequence = scheduler.add(ones(50), 0);
  scheduler.plan();
  EXPECT_EQ(step(scheduler), (Step{{sequence.get(), 0, 40}}));
  EXPECT_EQ(scheduler.pages(kFullPool).available(), 3);
}

TEST(Scheduler, ASequenceWaitsForPagesAndGoesOnWhenTheyAreFreed) {
  Scheduler scheduler({.vocabulary = 10, .context = 100, .chunk = 200, .pages = {5}});
  SequenceHandle first = scheduler.add(ones(100), 0);
  const SequenceHandle second = scheduler.add(ones(70), 0);
  EXPECT_EQ(step(scheduler), (Step{{first.get(), 0, 100}, {second.get(), 0, 32}}));
  EXPECT_TRUE(throws<LimitError>([&] { scheduler.plan(); }, {"160 tokens"}));
  first.reset();
  EXPECT_EQ(step(scheduler), (Step{{second.get(), 32, 70}}));
}

TEST(Scheduler, SharedPagesLastUntilTheirLastUserGoes) {
  Scheduler scheduler(kLimits);
  SequenceHandle parent = scheduler.add(ones(70), kNoLogits);
  step(scheduler);
  step(scheduler);
  SequenceHandle child = scheduler.fork(*parent, kNoLogits);
  EXPECT_EQ(scheduler.fork(*parent, 40)->computed, 32) << "wanted logits must be computed again";
  EXPECT_EQ(step(scheduler), (Step{{child.get(), 64, 70}}));
  EXPECT_EQ(scheduler.pages(kFullPool).available(), 1);
  parent.reset();
  EXPECT_EQ(scheduler.pages(kFullPool).available(), 2);
  child.reset();
  EXPECT_EQ(scheduler.pages(kFullPool).available(), 5);
}

TEST(Scheduler, FreedPagesAreUsedBeforeFreshOnes) {
  Scheduler scheduler(kLimits);
  for (int round = 0; round < 3; ++round) {
    const SequenceHandle sequence = scheduler.add(ones(40), 0);
    step(scheduler);
    EXPECT_EQ(sequence->pages[kFullPool], std::vector<PageId>({0, 1}));
  }
}

TEST(Scheduler, BadPromptsAreRefusedAndTheNextOneWorks) {
  Scheduler scheduler(kLimits);
  EXPECT_TRUE(throws<ValueError>([&] { scheduler.add({}, 0); }, {"empty"}));
  EXPECT_TRUE(throws<LimitError>([&] { scheduler.add(ones(101), 0); }, {"101", "100"}));
  EXPECT_TRUE(throws<IndexError>([&] { scheduler.add(std::vector{1, 10}, 0); }, {"10", "0 to 9"}));
  EXPECT_TRUE(throws<IndexError>([&] { scheduler.add(std::vector{-1}, 0); }, {"-1"}));
  const SequenceHandle full = scheduler.add(ones(100), 0);
  EXPECT_TRUE(throws<LimitError>([&] { scheduler.append(*full, 1); }, {"100"}));
  EXPECT_EQ(step(scheduler), (Step{{full.get(), 0, 40}}));
}

}  // namespace
}  // namespace treadle::test
