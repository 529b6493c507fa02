// What is Vulkan's own: its limits, its queue and its subgroups. The harness tests the kernels.

#include <gtest/gtest.h>

#include <array>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/needs_vulkan.h"
#include "backends/gpu/pool.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

class Vulkan : public NeedsVulkan {
 protected:
  static std::unique_ptr<Device> open(const gpu::Settings& settings = {}) {
    return gpu::make_gpu_device(gpu::kVulkan.open(0), settings);
  }
};

/// Every device can bind 128 MiB, and dispatch 65,535 groups.
TEST_F(Vulkan, ATensorMayExceedABindingAndALaunchADispatch) {
  constexpr std::int32_t kRows = (1 << 16) + 300;
  constexpr std::int64_t kWidth = 256;
  const std::unique_ptr<Device> device = open();
  const Tensor table = reshape(arange(0, kRows * kWidth, 1, DType::i64, *device), {kRows, kWidth});
  const std::vector<std::int32_t> rows = {0, (1 << 16) - 2, (1 << 16) - 1, 1 << 16, kRows - 1};
  std::vector<std::int64_t> expected;
  for (const std::int64_t row : rows) {
    for (std::int64_t column = 0; column < kWidth; ++column) expected.push_back(row * kWidth + column);
  }
  const Tensor taken = index_select(table, 0, indices(rows, *device));
  EXPECT_TRUE(same_bits(taken, from_values(expected, {std::ssize(rows), kWidth})));
}

TEST_F(Vulkan, TransfersMayExceedAllItsStagingMemory) {
  const std::unique_ptr<Device> device = open();
  const Tensor x = counting({4'000'001});
  EXPECT_TRUE(same_bits(to(to(x, *device), cpu()), x));
}

TEST_F(Vulkan, ReplaysOfManyLaunchesKeepTheirOrderWhileTheyArePending) {
  constexpr int kLaunches = 300;
  constexpr int kReplays = 4;
  for (const bool captures : {true, false}) {
    const std::unique_ptr<Device> device = open({.pool = gpu::PoolKind::none, .capture = captures});
    const Tensor state = filled({5}, 0, *device);
    {
      const std::array outputs = {empty({5}, DType::f32, *device)};
      Program program = compile([&] {
        Tensor x = state;
        for (int launch = 0; launch < kLaunches; ++launch) x = x + 1;
        return copy(x, state);
      });
      for (int replay = 0; replay < kReplays; ++replay) program.run_into({}, outputs);
    }
    EXPECT_EQ(to_floats(state), Floats(5, kLaunches * kReplays));
    EXPECT_EQ(describe(*device).features.front(), captures ? "Vulkan command buffers" : "launch lists");
  }
}

TEST_F(Vulkan, AnEventMarksWhatWasQueuedBeforeIt) {
  const std::unique_ptr<gpu::Driver> first = gpu::kVulkan.open(0);
  const std::unique_ptr<gpu::Driver> second = gpu::kVulkan.open(0);
  const std::unique_ptr<gpu::Memory> memory = first->allocate(8);
  const std::unique_ptr<gpu::Event> event = first->make_event();
  second->wait(*event);

  const std::array sent = {std::byte{1}, std::byte{2}, std::byte{3}};
  first->upload(sent, {memory.get(), 0});
  first->copy({memory.get(), 0}, {memory.get(), 5}, 3);
  first->signal(*event);
  // This would never return if the commands were still being gathered.
  second->wait(*event);
  std::array<std::byte, 3> received{};
  first->download({memory.get(), 5}, received);
  EXPECT_EQ(received, sent);
  EXPECT_FALSE(first->reaches(*second));
}

TEST_F(Vulkan, ItsFastPathsChangeNoBit) {
  const auto product = [](const gpu::Settings& settings) {
    const std::unique_ptr<Device> device = open(settings);
    const Tensor weight = pack(to(quantize(noise({9, 2048}, 1), DType::q8_0), *device));
    return to(linear(rms_norm(noise({1, 2048}, 2, *device), 1e-5F), weight), cpu());
  };
  EXPECT_TRUE(same_bits(product({}), product({.subgroups = false, .byte_dots = false})));
}

TEST_F(Vulkan, TooMuchMemoryAndABadIndexAreErrorsAndTheNextCallWorks) {
  const std::unique_ptr<Device> device = open();
  const Tensor table = counting({3, 2}, *device);
  EXPECT_THROW(empty({std::int64_t{1} << 40}, DType::f32, *device), MemoryError);
  EXPECT_TRUE(throws<IndexError>([&] { index_select(table, 0, indices({3}, *device)); }, {"index 3", "[0, 3)"}));
  EXPECT_EQ(to_floats(index_select(table, 0, indices({2}, *device))), (Floats{4, 5}));
}

TEST_F(Vulkan, ALoopThatTheDriverCutsShortIsAnErrorAndNoWrongSum) {
  constexpr std::int64_t kTerms = 70'000;
  const std::unique_ptr<Device> device = open();
  const auto total = [&](std::int64_t terms) {
    const Tensor places = indices(std::vector<std::int32_t>(terms, 0), *device);
    return to_floats(scatter_add(filled({1}, 0, *device), 0, places, filled({terms}, 1, *device)));
  };
  try {
    EXPECT_EQ(total(kTerms), Floats{kTerms});
  } catch (const DeviceError& error) {
    EXPECT_NE(std::string(error.what()).find("65,535 turns"), std::string::npos) << error.what();
  }
  EXPECT_EQ(total(100), Floats{100});
}

}  // namespace
}  // namespace treadle::test
