#include "conformance/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/device.h"

namespace treadle::conformance {
namespace {

constexpr std::size_t kFewestSamples = 5;
/// Quick calls are timed in batches of this length, beside which reading the clock and waiting cost nothing.
constexpr double kShortestSample = 1e-3;

}  // namespace

std::vector<double> time_calls(Device& device, const std::function<void()>& call, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto time_batch = [&](std::int64_t calls) {
    const Clock::time_point start = Clock::now();
    for (std::int64_t i = 0; i < calls; ++i) call();
    device.finish();
    return std::chrono::duration<double>(Clock::now() - start).count();
  };

  double quickest = time_batch(1);
  for (double spent = quickest; spent < seconds / 4;) {
    const double taken = time_batch(1);
    quickest = std::min(quickest, taken);
    spent += taken;
  }

  const double calls = std::ceil(kShortestSample / std::max(quickest, 1e-8));
  std::vector<double> samples;
  for (double spent = 0; spent < seconds || samples.size() < kFewestSamples;) {
    const double taken = time_batch(static_cast<std::int64_t>(calls));
    samples.push_back(taken / calls);
    spent += taken;
  }
  std::ranges::sort(samples);
  return samples;
}

}  // namespace treadle::conformance
