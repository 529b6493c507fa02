#include "backends/gpu/pool.h"

#include <algorithm>
#include <random>

#include "backends/gpu/strict_device.h"
#include "support/errors.h"

namespace treadle::test {
namespace {

using gpu::PoolKind;
using gpu::Region;

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kMemory = 16 * kMiB;

/// A pool over a strict driver that runs nothing until it must.
struct Rig {
  explicit Rig(PoolKind kind, bool trim = true, const StrictOptions& options = small())
      : driver(options), pool(gpu::make_pool(*driver, {.pool = kind, .trim = trim})) {}
  ~Rig() {
    pool = nullptr;
    EXPECT_TRUE(driver.state().live == StrictState::Live{}) << "something leaked";
  }

  static StrictOptions small() { return {.haste = 0, .memory_bytes = kMemory, .has_virtual_memory = true}; }

  std::int64_t held() const {
    EXPECT_EQ(pool->statistics().held, driver.state().live.bytes);
    return driver.state().live.bytes;
  }

  BareDriver driver;
  std::unique_ptr<gpu::Pool> pool;
};

class Pools : public NeedsOpenCl {};
class EachPool : public Pools, public testing::WithParamInterface<PoolKind> {};
class EachKeepingPool : public EachPool {};

std::string kind_name(const testing::TestParamInfo<PoolKind>& info) {
  constexpr const char* kNames[] = {"growing", "best_fit", "fixed_slots", "none"};
  return kNames[static_cast<int>(info.param)];
}

INSTANTIATE_TEST_SUITE_P(, EachPool,
                         testing::Values(PoolKind::growing, PoolKind::best_fit, PoolKind::fixed_slots, PoolKind::none),
                         kind_name);
INSTANTIATE_TEST_SUITE_P(, EachKeepingPool,
                         testing::Values(PoolKind::growing, PoolKind::best_fit, PoolKind::fixed_slots), kind_name);

TEST_P(EachPool, KeepsTheContentOfEachRegionThroughRandomUse) {
  struct Taken {
    Region region;
    std::vector<std::byte> content;
  };
  const Rig rig(GetParam());
  std::mt19937 random(1);
  std::vector<Taken> taken;
  std::int64_t in_use = 0;
  for (int step = 0; step < 400 || !taken.empty(); ++step) {
    if (step < 400 && (taken.empty() || (random() % 5 < 3 && in_use < kMemory / 4))) {
      const std::int64_t bytes = 1 + random() % (2 << random() % 21);
      taken.push_back({rig.pool->take(bytes), std::vector(bytes, static_cast<std::byte>(step % 255))});
      EXPECT_EQ(taken.back().region.offset % gpu::Memory::kAlignment, 0);
      rig.driver->upload(taken.back().content, taken.back().region);
      in_use += bytes;
    } else {
      std::swap(taken[random() % taken.size()], taken.back());
      const auto& [region, content] = taken.back();
      // The others go back with their upload still queued.
      if (step % 2 == 0) {
        std::string found(content.size(), 0);
        rig.driver->download(region, std::as_writable_bytes(std::span(found)));
        ASSERT_EQ(found.find_first_not_of(static_cast<char>(content[0])), found.npos) << "step " << step;
      }
      rig.pool->give_back(region, std::ssize(content));
      in_use -= std::ssize(content);
      taken.pop_back();
    }
    ASSERT_EQ(rig.pool->statistics().in_use, in_use);
    ASSERT_GE(rig.pool->statistics().peak_held, rig.held());
  }
  EXPECT_EQ(rig.pool->statistics().driver_allocations, rig.driver.state().calls.allocations);
  rig.pool->trim();
  EXPECT_EQ(rig.held(), 0);
}

TEST_P(EachPool, RefusesMoreThanTheDeviceHasAtOnce) {
  const Rig rig(GetParam());
  for (const std::int64_t bytes : {kMemory + 1, std::numeric_limits<std::int64_t>::max()}) {
    EXPECT_TRUE(throws<MemoryError>([&] { rig.pool->take(bytes); }, {"strict:0", "16.8 MB"}));
  }
  EXPECT_EQ(rig.driver.state().calls.allocations + rig.driver.state().calls.finishes, 0);
}

TEST_P(EachPool, NamesTheFiguresWhenItIsFullAndThenServesWhatFits) {
  const Rig rig(GetParam());
  rig.pool->take(10 * kMiB);
  EXPECT_TRUE(throws<MemoryError>([&] { rig.pool->take(7 * kMiB); }, {"strict:0", "7.3 MB", "10.5 MB", "16.8 MB"}));
  EXPECT_EQ(rig.held(), 10 * kMiB);
  rig.pool->take(6 * kMiB - 256);
  rig.pool->take(256);
  EXPECT_EQ(rig.pool->free_bytes(), 0);
}

TEST_P(EachPool, LeaksNothingWhereverAnAllocationFails) {
  for (int succeeding = 0;; ++succeeding) {
    const Rig rig(GetParam());
    rig.driver.state().allocations_left = succeeding;
    try {
      rig.pool->take(4 * StrictOptions::kPageBytes);
      EXPECT_GT(succeeding, 0);
      break;
    } catch (const MemoryError&) {
      EXPECT_EQ(rig.held(), 0);
      EXPECT_EQ(rig.pool->statistics().in_use, 0);
    }
    rig.driver.state().allocations_left = 1000;
    rig.pool->take(kMemory);
  }
}

TEST_P(EachPool, CountsIdleMemoryAsFreeWhetherOrNotTheDriverCanTell) {
  for (const bool tells : {false, true}) {
    StrictOptions options = Rig::small();
    options.tells_free_bytes = tells;
    const Rig rig(GetParam(), false, options);
    rig.pool->take(kMiB);
    rig.pool->give_back(rig.pool->take(4 * kMiB), 4 * kMiB);
    EXPECT_EQ(rig.pool->free_bytes(), kMemory - kMiB);
  }
}

TEST_P(EachKeepingPool, AsksTheDriverForNothingOnceItIsWarm) {
  const Rig rig(GetParam());
  const auto round = [&] {
    const Region large = rig.pool->take(300000);
    rig.pool->give_back(rig.pool->take(100), 100);
    rig.pool->give_back(large, 300000);
    return rig.driver.state().calls.allocations;
  };
  const std::int64_t allocations = round();
  EXPECT_EQ(round(), allocations);
  EXPECT_EQ(rig.driver.state().calls.finishes, 0);
}

TEST_P(EachKeepingPool, IsTrimmedUnlessThatIsTurnedOff) {
  for (const bool trim : {true, false}) {
    const Rig rig(GetParam(), trim);
    rig.pool->give_back(rig.pool->take(8 * kMiB), 8 * kMiB);
    EXPECT_TRUE(trim ? rig.held() <= kMemory / 16 : rig.held() == 8 * kMiB) << rig.held();
    EXPECT_EQ(rig.pool->statistics().peak_held, 8 * kMiB);
  }
}

TEST_P(EachKeepingPool, IsTrimmedBeforeItGivesUpEvenIfThatIsTurnedOff) {
  const Rig rig(GetParam(), false);
  const Region first = rig.pool->take(8 * kMiB);
  rig.pool->take(3 * kMiB);
  rig.pool->give_back(first, 8 * kMiB);
  rig.pool->take(12 * kMiB);
  EXPECT_EQ(rig.held(), 15 * kMiB);
}

TEST_P(EachKeepingPool, LetsNoSmallBufferPinALargeOne) {
  const Rig rig(GetParam(), false);
  rig.pool->give_back(rig.pool->take(8 * kMiB), 8 * kMiB);
  rig.pool->take(100);
  rig.pool->trim();
  EXPECT_LT(rig.held(), kMiB);
}

TEST_F(Pools, BestFitStandsInWhereThereIsNoVirtualMemory) {
  EXPECT_EQ(Rig(gpu::Settings().pool).pool->name(), "growing");
  EXPECT_EQ(Rig(gpu::Settings().pool, true, {}).pool->name(), "best fit");
}

TEST_F(Pools, SplitAndJoinAndChooseTheTightestGap) {
  constexpr std::int64_t kPart = kMiB;
  for (const PoolKind kind : {PoolKind::growing, PoolKind::best_fit}) {
    const Rig rig(kind, false);
    gpu::Pool& pool = *rig.pool;
    pool.give_back(pool.take(4 * kPart), 4 * kPart);
    const std::int64_t allocations = pool.statistics().driver_allocations;
    const Region parts[] = {pool.take(kPart), pool.take(kPart), pool.take(kPart), pool.take(kPart)};
    for (const int part : {0, 2, 1, 3}) pool.give_back(parts[part], kPart);
    pool.give_back(pool.take(4 * kPart), 4 * kPart);
    EXPECT_EQ(pool.statistics().driver_allocations, allocations);

    const Region wide = pool.take(2048);
    pool.take(1);
    const Region tight = pool.take(1024);
    pool.take(1);
    pool.give_back(wide, 2048);
    pool.give_back(tight, 1024);
    EXPECT_EQ(pool.take(1000).offset, tight.offset);
  }
}

TEST_F(Pools, RespectTheLargestAllocation) {
  for (const PoolKind kind : {PoolKind::best_fit, PoolKind::fixed_slots, PoolKind::none}) {
    const Rig rig(kind, true, {.memory_bytes = kMemory, .largest_allocation = 4096});
    rig.pool->take(1);
    rig.pool->take(4096);
    EXPECT_TRUE(throws<MemoryError>([&] { rig.pool->take(4097); }, {"at most 4.1 kB"}));
  }
}

TEST_F(Pools, FixedSlotsKeepOnlySoManyAndNoneKeepsNothing) {
  for (const auto& [kind, kept] : {std::pair(PoolKind::fixed_slots, 256), std::pair(PoolKind::none, 0)}) {
    const Rig rig(kind, false);
    std::vector<Region> regions(300);
    for (Region& region : regions) region = rig.pool->take(3);
    EXPECT_EQ(rig.held(), 300 * (kind == PoolKind::none ? 3 : 256));
    for (const Region region : regions) rig.pool->give_back(region, 3);
    EXPECT_EQ(rig.driver.state().live.memories, kept);
  }
}

}  // namespace
}  // namespace treadle::test
