#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace treadle::conformance {

enum class Status : std::uint8_t { ok, fail, unsupported };

struct Speed {
  /// Of one call.
  double seconds = 0;
  double bytes_per_second = 0;
  double flops_per_second = 0;
  /// The least time that the device's ceilings allow, over the time taken.
  double ceiling_share = 0;
  /// The ceiling that sets that time. Empty if the device cannot measure its ceilings.
  std::string_view bound;
};

/// What became of one case.
struct Outcome {
  Status status = Status::ok;
  /// What went wrong, why the case is not supported, or what part of a case that passed was left out.
  std::string reason;
  /// The largest error of a case that passed, as a share of its tolerance.
  double tolerance_used = 0;
  std::optional<Speed> speed;
};

}  // namespace treadle::conformance
