// Captures, their fallbacks, and what a device does when something fails.

#include <array>
#include <chrono>
#include <thread>

#include "backends/gpu/opencl/opencl_driver.h"
#include "backends/gpu/strict_device.h"
#include "base/log.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using gpu::PoolKind;

constexpr std::array kPoolKinds = {PoolKind::growing, PoolKind::best_fit, PoolKind::fixed_slots, PoolKind::none};

/// Kernels and a copy of the driver's, each of which needs the one before. It transposes.
Tensor chain(const Tensor& x) { return cast(clone(cast(transpose(x), DType::i32)), DType::f32); }

testing::AssertionResult replays_chain(Device& device) {
  const Tensor x = counting({2, 3}, device);
  const Floats result = to_floats(compile(chain, x)(x));
  if (result == Floats{0, 3, 1, 4, 2, 5}) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(result);
}

class Captures : public NeedsOpenCl {};
class Failures : public NeedsOpenCl {};

class ReplayLog : public NeedsOpenCl {
 protected:
  void SetUp() override {
    if (!log_enabled(LogLevel::info) || log_enabled(LogLevel::debug)) GTEST_SKIP() << "TREADLE_LOG is not info";
    NeedsOpenCl::SetUp();
  }

  /// Of recording two plans.
  static std::string log_of(const StrictDevice& device) {
    testing::internal::CaptureStderr();
    const bool is_right = replays_chain(*device) && replays_chain(*device);
    std::string text = testing::internal::GetCapturedStderr();
    EXPECT_TRUE(is_right);
    return text;
  }
};

TEST_F(ReplayLog, NamesTheModeOnce) {
  EXPECT_EQ(log_of(StrictDevice()), "treadle: info: strict:0: plans are replayed as strict captures\n");
  const std::string lists = "treadle: info: strict:0: plans are replayed as launch lists\n";
  EXPECT_EQ(log_of(StrictDevice({.captures = false})), lists);
  EXPECT_EQ(log_of(StrictDevice({}, {.capture = false})), lists);
}

TEST_F(ReplayLog, SaysOnceThatACaptureFailed) {
  const StrictDevice device;
  device.state().fails_captures = true;
  const std::string text = log_of(device);
  EXPECT_NE(text.find("a capture failed"), text.npos) << text;
  EXPECT_EQ(text.find("a capture failed"), text.rfind("a capture failed")) << text;
  EXPECT_EQ(describe(*device).features.front(), "launch lists");
}

TEST_F(Captures, MakeAWarmStepOneCallThatWaitsForNothing) {
  const StrictDevice device;
  const std::array inputs = {counting({2, 3}, *device)};
  const std::array outputs = {empty({3, 2}, DType::f32, *device)};
  Program program =
      compile([](const Tensor& x) { return cast(cast(transpose(x), DType::f16), DType::f32); }, inputs[0]);
  program.run_into(inputs, outputs);
  device.state().calls = {};
  program.run_into(inputs, outputs);
  const StrictState::Calls calls = device.state().calls;
  EXPECT_EQ(calls.replays, 1);
  EXPECT_EQ(calls.allocations + calls.launches + calls.uploads + calls.downloads + calls.finishes + calls.captures, 0);
  EXPECT_EQ(to_floats(outputs[0]), (Floats{0, 3, 1, 4, 2, 5}));
}

TEST_F(Captures, CatchAPlantedUploadAndFallBack) {
  const StrictDevice device;
  const Tensor table = counting({4}, *device);
  bool is_planted = true;
  device.state().before_launch = [&] {
    if (!std::exchange(is_planted, false)) return;
    const std::array<std::byte, 4> bytes{};
    device->upload(bytes, table.data().address());
  };
  EXPECT_TRUE(replays_chain(*device));
  EXPECT_EQ(device.take_breaches(), std::vector<std::string>{"an upload during a capture"});
  EXPECT_EQ(device.state().calls.replays, 0);
}

TEST_F(Captures, HoldBackATrimThatAnotherThreadCauses) {
  const StrictDevice device({.memory_bytes = 16 << 20, .has_virtual_memory = true});
  Tensor large = empty({1 << 20}, DType::f32, *device);
  std::thread other;
  device.state().before_launch = [&] {
    if (other.joinable()) return;
    other = std::thread([&] { large = Tensor(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  };
  EXPECT_TRUE(replays_chain(*device));
  other.join();
  EXPECT_EQ(device.state().calls.replays, 1);
  EXPECT_LT(device.state().live.bytes, 1 << 20);
}

TEST_F(Captures, KeepTheirMemoryWhenALargerPlanMakesThePoolShrink) {
  for (const PoolKind kind : kPoolKinds) {
    const StrictDevice device({.haste = 0, .memory_bytes = 16 << 20, .has_virtual_memory = true}, {.pool = kind});
    const std::array inputs = {counting({2, 3}, *device)};
    Program small = compile(chain, inputs[0]);
    const std::vector<Tensor> outputs = small.run(inputs);
    std::int64_t peak = 0;
    {
      const Tensor large = counting({512, 512}, *device);
      Program program = compile(chain, large);
      program(large);
      peak = device.state().live.bytes;
    }
    EXPECT_LT(device.state().live.bytes, peak / 2);
    copy(filled({2, 3}, 7, *device), inputs[0]);
    small.run_into(inputs, outputs);
    EXPECT_EQ(to_floats(outputs[0]), Floats(6, 7));
    EXPECT_EQ(device.state().calls.captures, 2);
  }
}

TEST_F(Captures, AreMadeAnewWhenASharedArenaHasMoved) {
  const StrictDevice device({}, {.pool = PoolKind::none});
  const auto function = [](Tensors in) { return std::vector{chain(in[0])}; };
  const CompileOptions options = {.arena = make_arena()};
  const std::array inputs = {counting({2, 3}, *device)};
  Program small(function, inputs, options);
  const std::vector<Tensor> outputs = small.run(inputs);
  const Program large(function, std::array{counting({64, 64}, *device)}, options);
  copy(filled({2, 3}, 7, *device), inputs[0]);
  small.run_into(inputs, outputs);
  EXPECT_EQ(to_floats(outputs[0]), Floats(6, 7));
}

TEST_F(Captures, OfOpenClKeepTheirOrderAndArgumentsWhileReplaysArePending) {
  if (gpu::kOpenCl.open(0)->info().captures.empty()) GTEST_SKIP() << "opencl:0 has no command buffers that fit";
  for (const PoolKind kind : {PoolKind::best_fit, PoolKind::none}) {
    const std::unique_ptr<Device> device = gpu::make_gpu_device(gpu::kOpenCl.open(0), {.pool = kind});
    const Tensor state = counting({2, 3, 5}, *device);
    const auto turn = [](const Tensor& x) { return reshape(contiguous(permute(x, {2, 0, 1})), {2, 3, 5}); };
    const std::array outputs = {empty({2, 3, 5}, DType::f32, *device)};
    Tensor expected = counting({2, 3, 5}, reference());
    // Each program is released with its replays still queued.
    for (int round = 0; round < 20; ++round) {
      Program program = compile([&] { return copy(turn(turn(state)), state); });
      for (int step = 0; step < 5; ++step) {
        program.run_into({}, outputs);
        expected = turn(turn(expected));
      }
    }
    EXPECT_EQ(to_floats(outputs[0]), to_floats(expected));
    EXPECT_EQ(describe(*device).features.front(), "OpenCL command buffers");
  }
}

TEST_F(Failures, OfABuildHoldItsLogAndTheNextBuildWorks) {
  const StrictDevice device;
  device.state().appended_source = "\n#error a planted fault\n";
  EXPECT_TRUE(throws<DeviceError>([&] { replays_chain(*device); }, {"could not build", "a planted fault"}));
  EXPECT_EQ(device.state().live.modules, 0);
  device.state().appended_source = "";
  EXPECT_TRUE(replays_chain(*device));
}

TEST_F(Failures, OfTheWholeDeviceAreDeviceErrorsAndLeakNothing) {
  for (const PoolKind kind : kPoolKinds) {
    const StrictDevice device({.memory_bytes = 16 << 20, .has_virtual_memory = true}, {.pool = kind});
    const std::int64_t free = describe(*device).free_bytes;
    {
      const Tensor large = empty({1 << 20}, DType::f32, *device);
      const std::array inputs = {counting({2, 3}, *device)};
      Program program = compile(chain, inputs[0]);
      const std::vector<Tensor> outputs = program.run(inputs);
      device.state().is_lost = true;
      EXPECT_TRUE(throws<DeviceError>([&] { program.run_into(inputs, outputs); }, {"lost"}));
      EXPECT_TRUE(throws<DeviceError>([&] { program.run(inputs); }, {"lost"}));
      EXPECT_TRUE(throws<DeviceError>([&] { chain(inputs[0]); }, {"lost"}));
      EXPECT_TRUE(throws<DeviceError>([&] { to_floats(outputs[0]); }, {"lost"}));
      EXPECT_TRUE(throws<DeviceError>([&] { empty({2 << 20}, DType::f32, *device); }, {"lost"}));
    }
    EXPECT_EQ(describe(*device).free_bytes, free);
    EXPECT_EQ(device.state().live.captures, 0);
  }
}

TEST_F(Failures, OfEachAllocationInTurnLeakNothingAndTheNextCallWorks) {
  const StrictDevice device({}, {.pool = PoolKind::none});
  ASSERT_TRUE(replays_chain(*device));
  const StrictState::Live live = device.state().live;
  const std::int64_t allocations = device.state().calls.allocations - live.memories;
  ASSERT_GT(allocations, 2);
  for (std::int64_t succeeding = 0; succeeding < allocations; ++succeeding) {
    device.state().allocations_left = succeeding;
    EXPECT_TRUE(throws<MemoryError>([&] { replays_chain(*device); }, {"strict:0"})) << succeeding;
    EXPECT_TRUE(device.state().live == live) << succeeding;
  }
  device.state().allocations_left = allocations;
  EXPECT_TRUE(replays_chain(*device));
}

TEST_F(Failures, OfACountOfLiveRowsAreIndexErrorsAndTheNextCallWorks) {
  const StrictDevice device;
  const auto limited = [](const Tensor& x, const Tensor& count) { return cast(with_live_rows(x, count), DType::f16); };
  const Tensor x = counting({2, 1}, *device);
  const Tensor bad = indices({3}, *device);
  Program program = compile(limited, x, bad);
  EXPECT_TRUE(throws<IndexError>([&] { limited(x, bad); }, {"live rows", "3"}));
  EXPECT_TRUE(throws<IndexError>([&] { program(x, bad); }, {"live rows", "3"}));
  EXPECT_EQ(to_floats(limited(x, indices({2}, *device))), (Floats{0, 1}));
  EXPECT_EQ(to_floats(program(x, indices({2}, *device))), (Floats{0, 1}));
}

}  // namespace
}  // namespace treadle::test
