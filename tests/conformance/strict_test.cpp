// Strict mode must find each broken rule. These tests plant one fault at a time in a device's `activate`.

#include <gtest/gtest.h>

#include <cmath>

#include "conformance/harness.h"
#include "conformance/nodes/model_harness.h"
#include "conformance/selection.h"
#include "conformance/strict/contract.h"
#include "conformance/strict/strict_device.h"
#include "core/launch_watch.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/partial_device.h"
#include "treadle/treadle.h"

namespace treadle::conformance {
namespace {

enum class Fault {
  none,
  unsteady_rounding,
  allocates,
  uploads,
  takes_memory_unseen,
  allocates_in_a_capture,
  spoils_the_capture,
  allocates_in_a_replay,
  fails_to_prepare,
  fails_to_launch,
  fails_later,
  writes_past_the_end,
  writes_before_the_start,
  writes_to_an_input,
  writes_past_the_scratch,
  writes_in_a_gap,
  leaves_an_element,
  adds_to_the_output,
  reads_the_scratch,
};

constexpr std::int64_t kScratchBytes = 64;

class BrokenDevice final : public ForwardingDevice, public MemoryGauge {
 public:
  explicit BrokenDevice(Fault fault) : ForwardingDevice(cpu()), fault_(fault) {}

  std::int64_t spare_bytes() const override { return 1000 - taken_; }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override {
    const bool is_chosen = spec.op.name() == (fault_ == Fault::writes_in_a_gap ? "copy" : "activate");
    if (is_chosen && fault_ == Fault::fails_to_prepare) throw UnsupportedError("not this size after all");
    return std::make_unique<Planted>(*this, spec, is_chosen ? fault_ : Fault::none);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    // Outside the capture, it may.
    allocate(16, MemoryUse::whole);
    const Capturing capturing;
    for (const Launch& launch : launches) {
      const Fault fault = static_cast<const Planted*>(launch.kernel)->fault;
      if (fault == Fault::allocates_in_a_capture) allocate(200, MemoryUse::whole);
      if (fault != Fault::spoils_the_capture) continue;
      note_failed_capture("it waited");
      return nullptr;
    }
    return std::make_unique<List>(*this, launches);
  }

  void finish() override {
    if (std::exchange(has_failed_, false)) throw DeviceError("the queue is lost");
  }

  int replays = 0;

 private:
  struct Planted final : HostKernel {
    Planted(BrokenDevice& owner, const NodeSpec& spec, Fault planted)
        : device(owner), inner(cpu().prepare(spec)), count(spec.outputs[0].shape.count()), fault(planted) {}

    std::int64_t scratch_bytes() const override { return kScratchBytes + inner->scratch_bytes(); }

    void launch(const Launch& launch) const override {
      auto* const y = reinterpret_cast<float*>(launch.outputs[0].host());
      const float before = fault == Fault::none ? 0 : y[1];
      Launch own = launch;
      own.kernel = inner.get();
      own.scratch.offset += kScratchBytes;
      cpu().run({&own, 1});

      if (fault == Fault::unsteady_rounding && ++launches % 2 == 0) y[0] = std::nextafter(y[0], INFINITY);
      if (fault == Fault::allocates) device.allocate(100, MemoryUse::whole);
      if (fault == Fault::uploads) cpu().upload(std::as_bytes(std::span(&before, 1)), launch.scratch);
      if (fault == Fault::takes_memory_unseen) device.taken_ += 300;
      if (fault == Fault::fails_to_launch) throw ValueError("bad grid");
      if (fault == Fault::fails_later) device.has_failed_ = true;
      if (fault == Fault::writes_past_the_end) y[count] = 1;
      if (fault == Fault::writes_before_the_start) y[-1] = 1;
      if (fault == Fault::writes_to_an_input) launch.inputs[0].host()[8] ^= std::byte{1};
      if (fault == Fault::writes_past_the_scratch) launch.scratch.host()[scratch_bytes()] = std::byte{1};
      if (fault == Fault::writes_in_a_gap) y[1] = 0.1F;
      if (fault == Fault::leaves_an_element) y[1] = before;
      if (fault == Fault::adds_to_the_output) y[1] += before;
      if (fault == Fault::reads_the_scratch) y[2] += launch.scratch.host()[0] == std::byte{0} ? 0 : 1;
    }

    BrokenDevice& device;
    std::unique_ptr<Kernel> inner;
    std::int64_t count;
    Fault fault;
    mutable int launches = 0;
  };

  struct List final : Recording {
    List(BrokenDevice& owner, std::span<const Launch> recorded) : device(owner), launches(recorded) {}

    void start() override {
      ++device.replays;
      if (device.fault_ == Fault::allocates_in_a_replay) device.allocate(400, MemoryUse::whole);
      device.run(launches);
    }

    void report_faults() override {}

    BrokenDevice& device;
    std::span<const Launch> launches;
  };

  Fault fault_;
  std::int64_t taken_ = 0;
  bool has_failed_ = false;
};

/// It has intermediate values, a strided output, and a write in place that must happen once.
Tensor formula(const Tensor& x, const Tensor& total) {
  const Tensor y = silu(x * 2) + 1;
  const Tensor evens = slice(total, 1, 0, 16, 2);
  copy(evens + y, evens);
  return y;
}

/// The total after two runs.
std::vector<float> run_on(Device& device, bool is_compiled) {
  const Tensor x = to(reshape(arange(1, 17), {2, 8}), device);
  const Tensor total = to(zeros({2, 16}), device);
  if (is_compiled) {
    Program program = compile([&](const Tensor& input) { return formula(input, total); }, x);
    for (int run = 0; run < 2; ++run) program(x);
  } else {
    for (int run = 0; run < 2; ++run) formula(x, total);
  }
  return to_floats(total);
}

std::string message_of(Fault fault, Rule rule, bool is_compiled) {
  BrokenDevice broken(fault);
  StrictDevice strict(broken);
  try {
    run_on(strict, is_compiled);
  } catch (const ContractError& error) {
    EXPECT_EQ(error.rule(), rule) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

void expect_found(Fault fault, Rule rule, std::initializer_list<std::string_view> phrases, bool also_eager = true) {
  for (const bool is_compiled : {true, !also_eager}) {
    const std::string message = message_of(fault, rule, is_compiled);
    for (const std::string_view phrase : phrases) EXPECT_NE(message.find(phrase), message.npos) << message;
  }
}

constexpr std::string_view kNode = "in activate(f32[2, 8]) -> f32[2, 8]: ";
constexpr std::string_view kCase = "Its case is 'activate({silu};f32[2,8]~2:32)'";

TEST(Strict, GivesTheResultsOfASoundDeviceThroughItsOwnRecording) {
  BrokenDevice sound(Fault::none);
  StrictDevice strict(sound);
  EXPECT_EQ(run_on(strict, false), run_on(cpu(), false));
  EXPECT_EQ(run_on(strict, true), run_on(cpu(), false));
  EXPECT_EQ(sound.replays, 2);
}

TEST(Strict, ServesADeviceWithMemoryOfItsOwnAndAFallback) {
  test::PartialDevice partial({"activate"});
  StrictDevice strict(partial);
  EXPECT_EQ(run_on(strict, true), run_on(cpu(), false));
}

TEST(Strict, AllowsRoundingThatDiffersFromRunToRun) {
  BrokenDevice unsteady(Fault::unsteady_rounding);
  StrictDevice strict(unsteady);
  EXPECT_NEAR(run_on(strict, false)[0], run_on(cpu(), false)[0], 1e-5);
}

TEST(Strict, LeavesABadIndexToTheCaller) {
  Device& strict = strictly(cpu());
  EXPECT_EQ(&strict, &strictly(cpu()));
  const Tensor five = full({1}, 5, DType::i32, strict);
  EXPECT_TRUE(test::throws<IndexError>([&] { take_rows(ones({3, 2}, DType::f32, strict), five); }, {"5"}));
}

TEST(Strict, FindsAllocationsAndUploads) {
  constexpr Rule kRule = Rule::no_allocation;
  expect_found(Fault::allocates, kRule, {"neither allocates nor uploads", kNode, "allocated 100", kCase});
  expect_found(Fault::uploads, kRule, {kNode, "uploaded 4", kCase});
  expect_found(Fault::takes_memory_unseen, kRule, {kNode, "fell by 300", kCase});
  expect_found(Fault::allocates_in_a_capture, kRule, {kNode, "in a capture, it allocated 200"}, false);
  expect_found(Fault::spoils_the_capture, kRule, {kNode, "the capture failed: it waited"}, false);
  expect_found(Fault::allocates_in_a_replay, kRule, {"the replay of 5 launches", "allocated 400"}, false);
}

TEST(Strict, FindsAClaimedOpThatFails) {
  constexpr Rule kRule = Rule::keeps_its_claims;
  expect_found(Fault::fails_to_prepare, kRule, {kNode, "prepare step failed: not this size", "({silu};f32[2,8])'"});
  expect_found(Fault::fails_to_launch, kRule, {"not refused runs", kNode, "it failed: bad grid", kCase});
  expect_found(Fault::fails_later, kRule, {kNode, "it failed: the queue is lost", kCase});
}

TEST(Strict, FindsStrayWrites) {
  constexpr Rule kRule = Rule::writes_only_outputs;
  expect_found(Fault::writes_past_the_end, kRule, {"writes only its outputs", kNode, "it wrote at byte"});
  expect_found(Fault::writes_before_the_start, kRule, {kNode, "it wrote at byte"});
  expect_found(Fault::writes_to_an_input, kRule, {kNode, "at byte 8 from the start of input 0"});
  expect_found(Fault::writes_past_the_scratch, kRule, {kNode, "from the start of its scratch", kCase});
  expect_found(Fault::writes_in_a_gap, kRule, {"in copy(", "at byte 4 from the start of output 0"});
}

TEST(Strict, FindsRelianceOnOldContent) {
  constexpr Rule kRule = Rule::needs_no_old_content;
  expect_found(Fault::leaves_an_element, kRule, {kNode, "byte 4 of output 0 is not written", kCase});
  expect_found(Fault::adds_to_the_output, kRule, {kNode, "depends on what the output held"});
  expect_found(Fault::reads_the_scratch, kRule, {kNode, "byte 8 of output 0 depends on what the scratch held"});
}

TEST(Strict, ACaseRepeatsTheBreachAndTheHarnessCountsItAsAFailure) {
  std::string report;
  const RunOptions options{.write = [&](std::string_view lines) { report += lines; }};
  BrokenDevice allocating(Fault::allocates);
  StrictDevice strict(allocating);
  EXPECT_EQ(run_node_case("activate({silu};f32[2,8]~2:32)", allocating, options).passed, 1);
  EXPECT_EQ(run_node_case("activate({silu};f32[2,8]~2:32)", strict, options).failed, 1);
  EXPECT_NE(report.find("allocated 100"), report.npos) << report;

  BrokenDevice boasting(Fault::fails_to_prepare);
  StrictDevice doubting(boasting);
  const Cases one = select(all_cases(), {.ops = "activate", .sample = 10000});
  EXPECT_EQ(run_tests(one, boasting, options).unsupported, 1);
  EXPECT_EQ(run_tests(one, doubting, options).failed, 1);
}

}  // namespace
}  // namespace treadle::conformance
