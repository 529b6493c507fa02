#include "support/resource_cap.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <latch>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "base/pages.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

/// More than the heap may have free from earlier tests.
constexpr std::int64_t kBytes = 256 << 20;

void allocate(std::int64_t bytes) { std::string().reserve(bytes); }

TEST(ResourceCap, RefusesMoreMemoryWhileItLives) {
  const Pages earlier(2 * kBytes, false);
  {
    const ResourceCap cap(kBytes);
    if (!cap.caps_memory()) GTEST_SKIP() << "memory has no cap under a sanitizer or qemu";
    EXPECT_NO_THROW(allocate(kBytes / 2));
    EXPECT_THROW(allocate(2 * kBytes), std::bad_alloc);
    EXPECT_THROW(Pages(2 * kBytes, false), MemoryError);
  }
  EXPECT_NO_THROW(allocate(2 * kBytes));
}

TEST(ResourceCap, LeavesRoomForAThreadAndItsHeapOnEachCore) {
  const ResourceCap cap;
  const unsigned cores = std::thread::hardware_concurrency();
  std::vector<std::string> texts(cores);
  std::latch started(cores);
  std::vector<std::jthread> threads;
  for (std::string& text : texts) {
    threads.emplace_back([&] {
      text.resize(1000);
      started.count_down();
    });
  }
  started.wait();
  EXPECT_NO_THROW(allocate(448 << 20));
}

TEST(ResourceCapDeathTest, EndsAProcessThatComputesTooLong) {
  const auto spin = [] {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    const ResourceCap cap(kBytes, 0);
    while (std::clock() < 10 * CLOCKS_PER_SEC) {
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(spin(), testing::KilledBySignal(SIGXCPU), "");
}

}  // namespace
}  // namespace treadle::test
