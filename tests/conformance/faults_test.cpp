// The harness is only as good as the faults that it finds. These tests plant them in an 8-bit kernel of their own.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "conformance/checker.h"
#include "conformance/elements.h"
#include "conformance/selection.h"
#include "formats/format.h"
#include "ops/linear.h"

namespace treadle::conformance {
namespace {

enum class Fault {
  none,
  dropped_last_block,
  one_wrong_scale,
  saturation,
  unwritten_element,
  write_past_the_end,
  write_before_the_start,
  write_past_the_scratch,
  write_to_an_input,
  write_in_a_gap,
  stale_activations,
  unsteady_bits,
};

constexpr std::int64_t kBlock = 32;
constexpr std::int64_t kBlockBytes = 18;
constexpr std::int64_t kScratchBytes = 64;

/// linear() for q4_0 weights and f32 activations.
class Q4Kernel final : public HostKernel {
 public:
  Q4Kernel(NodeSpec spec, Fault fault) : spec_(std::move(spec)), fault_(fault) {}

  std::int64_t scratch_bytes() const override { return kScratchBytes; }

  void launch(const Launch& launch) const override {
    if (x_.empty() || fault_ != Fault::stale_activations)
      x_ = HostView(spec_.inputs[0], launch.inputs[0].host()).read_all();
    const HostView weight(spec_.inputs[1], launch.inputs[1].host());
    auto* const y = reinterpret_cast<float*>(launch.outputs[0].host());
    const std::int64_t count = spec_.outputs[0].shape.count();
    for (std::int64_t i = fault_ == Fault::unwritten_element ? 1 : 0; i < count; ++i) {
      const std::int64_t row = i % weight.rows();
      y[i] = dot(&x_[i / weight.rows() * weight.width()], weight.read_stored(row), row == weight.rows() - 1);
    }

    if (fault_ == Fault::write_past_the_end) y[count] = 0;
    if (fault_ == Fault::write_before_the_start) y[-1] = 0;
    if (fault_ == Fault::write_past_the_scratch) launch.scratch.host()[kScratchBytes] = std::byte{0};
    if (fault_ == Fault::write_to_an_input) *launch.inputs[0].host() ^= std::byte{1};
    if (fault_ == Fault::unsteady_bits && ++launches_ == 3) y[0] = std::nextafter(y[0], INFINITY);
  }

 private:
  float dot(const double* x, const std::vector<std::byte>& row, bool is_last_row) const {
    const std::int64_t blocks = std::ssize(row) / kBlockBytes;
    float sum = 0;
    for (std::int64_t block = 0; block < blocks - (fault_ == Fault::dropped_last_block ? 1 : 0); ++block) {
      const bool wrong = fault_ == Fault::one_wrong_scale && is_last_row && block == 1;
      float scale = 0;
      format_of(DType::f16).decode(&row[(wrong ? 0 : block) * kBlockBytes], &scale, 1);
      sum += scale * block_dot(x + block * kBlock, &row[block * kBlockBytes + 2]);
    }
    return sum;
  }

  /// The codes are stored as 0 to 15, so that the sum of a block overflows 16 bits only if nearly all are at the top.
  float block_dot(const double* x, const std::byte* nibbles) const {
    const auto [low, high] = std::minmax_element(x, x + kBlock);
    const auto largest = static_cast<float>(std::max(-*low, *high));
    if (largest == 0) return 0;
    int products = 0;
    int codes = 0;
    for (int i = 0; i < kBlock; ++i) {
      const float scaled = static_cast<float>(x[i]) * (127 / largest);
      const auto code = static_cast<int>(std::round(scaled));
      products += code * (std::to_integer<int>(nibbles[i % 16] >> (i / 16 * 4)) & 15);
      codes += code;
    }
    if (fault_ == Fault::saturation) products = std::clamp(products, -32768, 32767);
    return static_cast<float>(products - 8 * codes) * (largest / 127);
  }

  NodeSpec spec_;
  Fault fault_;
  mutable std::vector<double> x_;
  mutable int launches_ = 0;
};

/// The reference's kernel, which then touches the gap after the first element of a stepped output if it is told to.
class PassingKernel final : public HostKernel {
 public:
  PassingKernel(const NodeSpec& spec, Fault fault)
      : inner_(reference().prepare(spec)),
        strays_(fault == Fault::write_in_a_gap && column_stride(spec.outputs[0]) == 2),
        element_bytes_(block_bytes(spec.outputs[0].dtype)) {}

  void launch(const Launch& launch) const override {
    Launch inner = launch;
    inner.kernel = inner_.get();
    reference().run({&inner, 1});
    if (strays_) launch.outputs[0].host()[element_bytes_] = std::byte{0};
  }

 private:
  std::unique_ptr<Kernel> inner_;
  bool strays_;
  std::int64_t element_bytes_;
};

class FaultyDevice final : public ForwardingDevice {
 public:
  explicit FaultyDevice(Fault fault) : ForwardingDevice(reference()), fault_(fault) {}

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override {
    if (spec.op.as<ops::Linear>() != nullptr) return std::make_unique<Q4Kernel>(spec, fault_);
    return std::make_unique<PassingKernel>(spec, fault_);
  }

 private:
  Fault fault_;
};

/// The harness's own cases whose parameters hold all of `parts`.
Cases cases_with(const char* op, const std::vector<std::string>& parts) {
  const auto holds_all = [&](std::string_view params) {
    return std::ranges::all_of(parts, [&](const std::string& part) { return params.find(part) != params.npos; });
  };
  return select(all_cases(), {op, holds_all});
}

Cases exact_products() { return cases_with("linear", {"weight=q4_0", "x=f32[3,608]", "data=exact"}); }
Cases extreme_products() { return cases_with("linear", {"weight=q4_0", "x=f32[1,256]", "data=extreme"}); }
Cases bell_products() { return cases_with("linear", {"weight=q4_0", "x=f32[1,256]", "data=bell"}); }
Cases stepped_copies() { return cases_with("copy_view", {"from=f32,to=f32", "to_view=stepped"}); }

void expect_passes(Fault fault, const Cases& cases) {
  FaultyDevice device(fault);
  for (const Case& test_case : cases) {
    const Outcome outcome = Checker(device).check(test_case, 1);
    EXPECT_EQ(outcome.status, Status::ok) << test_case.label() << ": " << outcome.reason;
  }
}

void expect_each_fails(Fault fault, const Cases& cases, std::string_view phrase) {
  FaultyDevice device(fault);
  for (const Case& test_case : cases) {
    const Outcome outcome = Checker(device).check(test_case, 1);
    EXPECT_EQ(outcome.status, Status::fail) << test_case.label();
    EXPECT_NE(outcome.reason.find(phrase), std::string::npos) << test_case.label() << ": " << outcome.reason;
  }
}

TEST(PlantedFault, NoneAndTheSameKernelsPass) {
  for (const Cases& cases : {exact_products(), extreme_products(), bell_products(), stepped_copies()}) {
    expect_passes(Fault::none, cases);
  }
}

TEST(PlantedFault, DroppedLastBlock) { expect_each_fails(Fault::dropped_last_block, exact_products(), "are wrong"); }

TEST(PlantedFault, OneWrongScale) { expect_each_fails(Fault::one_wrong_scale, exact_products(), ", 34], is"); }

TEST(PlantedFault, SaturationThatOnlyExtremeCodesReach) {
  expect_passes(Fault::saturation, exact_products());
  expect_each_fails(Fault::saturation, extreme_products(), "are wrong");
}

TEST(PlantedFault, UnwrittenElement) { expect_each_fails(Fault::unwritten_element, exact_products(), "nan and not"); }

TEST(PlantedFault, WritePastTheEnd) {
  expect_each_fails(Fault::write_past_the_end, exact_products(), "at byte 420 from the start of output 0");
}

TEST(PlantedFault, WriteBeforeTheStart) {
  expect_each_fails(Fault::write_before_the_start, exact_products(), "at byte -4 from the start of output 0");
}

TEST(PlantedFault, WritePastTheScratch) {
  expect_each_fails(Fault::write_past_the_scratch, exact_products(), "at byte 64 from the start of its scratch");
}

TEST(PlantedFault, WriteToAnInput) {
  expect_each_fails(Fault::write_to_an_input, exact_products(), "at byte 0 from the start of input 0");
}

TEST(PlantedFault, WriteInTheGapOfAStridedOutput) {
  expect_each_fails(Fault::write_in_a_gap, stepped_copies(), "at byte 4 from the start of output 0");
}

TEST(PlantedFault, ActivationsKeptFromTheLastLaunch) {
  expect_each_fails(Fault::stale_activations, exact_products(), "draw 2");
}

TEST(PlantedFault, ReplayThatDiffersInOneBit) {
  expect_each_fails(Fault::unsteady_bits, exact_products(), "replayed unfused, draw 1: result 0 has other bits");
}

}  // namespace
}  // namespace treadle::conformance
