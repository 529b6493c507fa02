#include "conformance/harness.h"

#include <fmt/core.h>

#include <exception>

#include "base/fail.h"
#include "compile/trace.h"
#include "conformance/checker.h"
#include "conformance/forwarding_device.h"
#include "conformance/gradient_checker.h"
#include "conformance/operands.h"
#include "conformance/report.h"
#include "core/apply.h"

namespace treadle::conformance {
namespace {

/// Answers for a device which nodes it takes, and builds no kernel: some devices need a second for each.
class IdleDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  std::unique_ptr<Kernel> prepare(const NodeSpec& /*spec*/) override { return std::make_unique<Kernel>(); }
  void run(std::span<const Launch> /*launches*/) override {}
};

/// Compiling asks the device for each kernel, and runs none.
Outcome check_support(const Case& test_case, Device& device, std::uint64_t seed) {
  const std::vector<Tensor> inputs = place(draw_operands(test_case, seed), device);
  // A plan leaves out the nodes with empty results, which would make any device seem to take their ops.
  for (const Node& node : trace(test_case.function, inputs).nodes) {
    if (writes_nothing(node.spec())) kernel_for(device, node.spec());
  }
  const Program program(test_case.function, inputs, {.fallback = nullptr});
  return {};
}

class Examiner {
 public:
  Examiner(Device& device, const RunOptions& options)
      : idle_(device),
        mode_(options.mode),
        checker_(device),
        gradient_checker_(device),
        stopwatch_(device, options.timing) {}

  Outcome examine(const Case& test_case, std::uint64_t seed) {
    try {
      if (mode_ == Mode::grad) return gradient_checker_.check(test_case, seed);
      if (mode_ == Mode::perf) return {.speed = stopwatch_.time(test_case, seed)};
      if (mode_ == Mode::support) return check_support(test_case, idle_, seed);
      return checker_.check(test_case, seed);
    } catch (const UnsupportedError& error) {
      return {Status::unsupported, error.what()};
    } catch (const std::exception& error) {
      return {Status::fail, error.what()};
    }
  }

 private:
  IdleDevice idle_;
  Mode mode_;
  Checker checker_;
  GradientChecker gradient_checker_;
  Stopwatch stopwatch_;
};

}  // namespace

Mode parse_mode(std::string_view name) {
  if (name == "test") return Mode::test;
  if (name == "grad") return Mode::grad;
  if (name == "perf") return Mode::perf;
  if (name == "support") return Mode::support;
  fail<ValueError>("there is no mode \"{}\"; there are test, grad, perf and support", name);
}

Cases cases_for(Mode mode) { return mode == Mode::perf ? timed_cases() : all_cases(); }

std::string to_string(const Summary& summary) {
  return fmt::format("{} passed, {} failed, {} unsupported", summary.passed, summary.failed, summary.unsupported);
}

Summary run_tests(const Cases& cases, Device& device, const RunOptions& options) {
  const Report report(describe(device), options);
  report.begin();
  Examiner examiner(device, options);
  Summary summary;
  for (const Case& test_case : cases) {
    const Outcome outcome = examiner.examine(test_case, options.seed);
    summary.count(outcome.status);
    report.add(test_case, outcome);
  }
  report.end(summary);
  return summary;
}

}  // namespace treadle::conformance
