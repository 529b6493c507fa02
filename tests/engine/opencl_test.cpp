// Models on one OpenCL device, on two, and on the strict driver.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/gpu/opencl/opencl_driver.h"
#include "backends/gpu/strict_device.h"
#include "engine/logits.h"
#include "engine/random_model.h"
#include "support/embedding_runs.h"
#include "support/model_runs.h"

namespace treadle::test {
namespace {

using Logits = std::vector<float>;

class OnOpenCl : public NeedsOpenCl {
 protected:
  /// Of a prompt of three chunks, which want none, some and all of their rows, and then of two decoding steps.
  Logits logits(const Devices& devices, Execution execution = Execution::fused) {
    const auto note = [&](const std::string&, const Program& program) { plans_ += program.describe(); };
    Engine engine(
        checkpoint_, devices,
        {.memory = {.kv_type = DType::f32, .context = 64}, .chunk = 16, .execution = execution, .on_plan = note});
    const SequenceHandle sequence = engine.scheduler().add(random_tokens(43, 1), 29);
    Logits all = finish(engine, *sequence);
    for (const TokenId token : {7, 11}) {
      engine.scheduler().append(*sequence, token);
      std::ranges::copy(finish(engine, *sequence), std::back_inserter(all));
    }
    return all;
  }

  void expect_near_the_cpu(const Logits& actual) {
    const Logits expected = logits(cpu());
    const std::size_t width = checkpoint_.config().vocabulary;
    ASSERT_EQ(expected.size(), 16 * width);
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t start = 0; start < expected.size(); start += width) {
      const double shift = log_sum_exp({&actual[start], width}) - log_sum_exp({&expected[start], width});
      for (std::size_t at = start; at < start + width; ++at) ASSERT_NEAR(actual[at] - shift, expected[at], 1e-3) << at;
    }
  }

  Checkpoint checkpoint_ = random_model("llama", DType::f32).open();
  std::string plans_;
};

TEST_F(OnOpenCl, AModelRunsWhollyThereAndIsNearTheCpu) {
  const Logits actual = logits(open_device("opencl:0"));
  EXPECT_EQ(plans_.find("cpu"), std::string::npos) << plans_;
  expect_near_the_cpu(actual);
}

TEST_F(OnOpenCl, AModelThatIsSharedWithTheCpuIsNearIt) {
  expect_near_the_cpu(logits(Devices({&open_device("opencl:0"), &cpu()})));
  expect_near_the_cpu(logits(Devices({&cpu(), &open_device("opencl:0")})));
}

TEST_F(OnOpenCl, EveryEmbedderGivesTheStatesOfTransformers) {
  for (const std::string& name : small_embedders()) {
    expect_recorded_states(small_embedder(name), Checkpoint(small_embedder(name)), open_device("opencl:0"));
  }
  const std::filesystem::path folder = small_embedder("bert");
  expect_recorded_states(folder, Checkpoint(folder), Devices({&cpu(), &open_device("opencl:0")}));
}

TEST_F(OnOpenCl, TwoDevicesGiveTheBitsOfOneDirectlyAndThroughTheHost) {
  if (gpu::kOpenCl.count_devices() < 2) GTEST_SKIP() << "there is one OpenCL device; POCL_DEVICES can make two";
  Device& first = open_device("opencl:0");
  Device& second = open_device("opencl:1");
  if (describe(first).description != describe(second).description) GTEST_SKIP() << "the OpenCL devices are not alike";
  const Logits expected = logits(first);
  EXPECT_TRUE(logits(Devices({&first, &second})) == expected);
  EXPECT_NE(plans_.find("from opencl:0 to opencl:1"), std::string::npos);

  gpu::Settings settings = gpu::Settings::from_environment();
  settings.peer_copies = false;
  const std::unique_ptr<Device> apart = gpu::make_gpu_device(gpu::kOpenCl.open(1), settings);
  EXPECT_TRUE(logits(Devices({&first, apart.get()})) == expected);
}

TEST_F(OnOpenCl, TwoStrictDevicesGiveTheBitsOfOne) {
  const StrictDevice only;
  const Logits expected = logits(*only);
  expect_near_the_cpu(expected);
  for (const bool direct : {true, false}) {
    for (const double haste : {0.0, 0.25, 1.0}) {
      const StrictDevice first({.haste = haste});
      const StrictDevice second({.name = "strict:1", .seed = 2, .haste = 1 - haste, .reaches_peers = direct});
      EXPECT_TRUE(logits(Devices({&*first, &*second})) == expected) << direct << ", " << haste;
      EXPECT_EQ(second.state().calls.peer_copies > 1, direct);
      EXPECT_GT(second.state().calls.replays, 0);
    }
  }
}

}  // namespace
}  // namespace treadle::test
