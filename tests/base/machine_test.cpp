#include "base/machine.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <map>
#include <string>

#include "support/scratch_folder.h"

namespace treadle {
namespace {

using Files = std::map<std::string, std::string>;

class MachineTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(sched_getaffinity(0, sizeof allowed_, &allowed_), 0); }
  void TearDown() override { sched_setaffinity(0, sizeof allowed_, &allowed_); }

  Machine with(const Files& files) {
    for (const auto& [path, content] : files) {
      std::filesystem::create_directories((root_ / path).parent_path());
      root_.write(path, content);
    }
    return Machine(root_.path());
  }

  int allowed_count() const { return CPU_COUNT(&allowed_); }

 private:
  test::ScratchFolder root_;
  cpu_set_t allowed_{};
};

/// A limit of one thread shows only where there could be more.
class DefaultThreads : public MachineTest {
 protected:
  void SetUp() override {
    MachineTest::SetUp();
    if (allowed_count() < 2) GTEST_SKIP() << "this process may use only one CPU";
  }
};

TEST_F(DefaultThreads, AreAllAllowedCpusWithoutAQuota) {
  EXPECT_EQ(with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}).default_threads(),
            allowed_count());
}

TEST_F(DefaultThreads, AreOneUnderAQuotaOfOneAndAHalfCpus) {
  EXPECT_EQ(with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}}).default_threads(), 1);
}

TEST_F(DefaultThreads, AreOneUnderAQuotaOfLessThanOneCpu) {
  EXPECT_EQ(with({{"sys/fs/cgroup/cpu.max", "20000 100000\n"}}).default_threads(), 1);
}

TEST_F(DefaultThreads, FollowTheTightestGroupAboveTheProcess) {
  const Machine machine = with({{"proc/self/cgroup", "0::/pod/app\n"},
                                {"sys/fs/cgroup/pod/app/cpu.max", "800000 100000\n"},
                                {"sys/fs/cgroup/pod/cpu.max", "100000 100000\n"}});
  EXPECT_EQ(machine.default_threads(), 1);
}

TEST_F(DefaultThreads, FollowVersionOneGroups) {
  const Files files{{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n"},
                    {"sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n"},
                    {"sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(with(files).default_threads(), allowed_count());
  EXPECT_EQ(with({{"sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "150000\n"}}).default_threads(), 1);
}

TEST_F(DefaultThreads, CountTheThreadsOfOneCoreOnce) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  Files files;
  for (int id = 0; id < CPU_SETSIZE; ++id) {
    if (CPU_ISSET(id, &allowed))
      files["sys/devices/system/cpu/cpu" + std::to_string(id) + "/topology/thread_siblings_list"] = "0-1023\n";
  }
  EXPECT_EQ(with(files).default_threads(), 1);
}

TEST_F(DefaultThreads, FollowTheAffinityMask) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(with({}).default_threads(), 1);
}

TEST_F(MachineTest, MemoryIsCutToTheGroupsLimit) {
  const Machine machine = with({{"proc/meminfo", "MemTotal:        8000 kB\nMemFree: 1 kB\nMemAvailable:    6000 kB\n"},
                                {"sys/fs/cgroup/memory.max", "max\n"}});
  EXPECT_EQ(machine.memory_bytes(), 8000 * 1024);
  EXPECT_EQ(machine.free_bytes(), 6000 * 1024);
  with({{"sys/fs/cgroup/memory.max", "1000000\n"}});
  EXPECT_EQ(machine.memory_bytes(), 1000000);
  EXPECT_EQ(machine.free_bytes(), 1000000);
  with({{"sys/fs/cgroup/memory.stat", "anon 300000\nfile 500000\ninactive_anon 7\n"}});
  EXPECT_EQ(machine.free_bytes(), 700000);
}

}  // namespace
}  // namespace treadle
