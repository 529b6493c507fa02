#include "conformance/ceilings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

#include "conformance/timing.h"
#include "core/apply.h"
#include "treadle/ops/data.h"

namespace treadle::conformance {
namespace {

constexpr std::int64_t kLeastFootprint = 16 << 10;
/// Far more than any cache holds.
constexpr std::int64_t kMostFootprint = 1 << 30;
/// Beside a launch of this many seconds, starting it costs nothing.
constexpr double kLongLaunch = 2e-3;

/// Every page is written, so that none is the system's shared page of zeros.
Tensor written_memory(std::int64_t bytes, Device& device) {
  return copy(from_values(std::array{1.0F}, {1}, device), empty({bytes / 4}, DType::f32, device));
}

}  // namespace

double Ceilings::bytes_per_second(std::int64_t footprint) {
  // Rounding down can only raise the ceiling.
  const auto bytes = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp(footprint, kLeastFootprint, kMostFootprint))));
  double& best = bytes_[bytes];
  if (best > 0) return best;
  const Tensor memory = written_memory(bytes, *device_);
  for (const std::int64_t streams : {1, 2, 3, 4, 6, 8, 12, 16}) {
    best = std::max(best, static_cast<double>(bytes) * amount_per_second({ops::Resource::bytes, 1, streams}, memory));
  }
  return best;
}

double Ceilings::macs_per_second(ops::Resource kind) {
  double& best = macs_[kind];
  if (best > 0) return best;
  const Tensor memory = written_memory(kLeastFootprint, *device_);
  // As many trials as the bytes get, so that a busy moment does not decide.
  for (int trial = 0; trial < 8; ++trial) best = std::max(best, amount_per_second({kind, 1 << 20, 1}, memory));
  return best;
}

double Ceilings::amount_per_second(ops::Peak op, const Tensor& memory) const {
  const auto call = [&] { apply(op, {memory}); };
  const auto is_short = [&] {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    to_floats(apply(op, {memory}));
    return std::chrono::duration<double>(Clock::now() - start).count() < kLongLaunch;
  };
  while (is_short()) op.amount *= 2;
  return static_cast<double>(op.amount) / time_calls(*device_, call, seconds_).front();
}

}  // namespace treadle::conformance
