#include "compile/memory_plan.h"

#include <gtest/gtest.h>

#include "conformance/random.h"

namespace treadle {
namespace {

TEST(MemoryPlan, NeverGivesOneByteToTwoLiveValues) {
  conformance::Random random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Lifetime> lifetimes;
    for (std::size_t step = 0; lifetimes.size() < 40; step += random.integer(0, 1)) {
      lifetimes.push_back({random.one_in(8) ? 0 : random.integer(1, 999), step, step + random.integer(0, 6)});
    }
    const MemoryPlan plan = plan_memory(lifetimes);
    for (std::size_t i = 0; i < lifetimes.size(); ++i) {
      const std::int64_t end = plan.offsets[i] + lifetimes[i].bytes;
      ASSERT_EQ(plan.offsets[i] % 64, 0);
      ASSERT_LE(end, plan.bytes);
      for (std::size_t j = 0; j < i; ++j) {
        if (lifetimes[j].last_step < lifetimes[i].first_step) continue;
        ASSERT_GE(std::max(plan.offsets[i], plan.offsets[j]), std::min(end, plan.offsets[j] + lifetimes[j].bytes));
      }
    }
  }
}

TEST(MemoryPlan, RunsAChainInTwoBuffers) {
  std::vector<Lifetime> chain;
  for (std::size_t step = 0; step < 100; ++step) chain.push_back({640, step, step + 1});
  EXPECT_EQ(plan_memory(chain).bytes, 1280);
}

TEST(MemoryPlan, JoinsNeighbouringGaps) {
  const std::vector<Lifetime> lifetimes = {{64, 0, 0}, {64, 0, 1}, {64, 0, 0}, {64, 0, 2}, {192, 2, 2}};
  EXPECT_EQ(plan_memory(lifetimes).bytes, 256);
}

}  // namespace
}  // namespace treadle
