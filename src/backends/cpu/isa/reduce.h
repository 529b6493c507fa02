#pragma once

#include <cstdint>

namespace treadle::cpu_backend {

/// max and min give NaN if any element is.
enum class Fold : std::uint8_t { sum, max, min };

/// Element i of a run is folded into chain i % kFoldChains. The upper half of the chains is then folded into the lower,
/// until one is left. This order suits vectors that lie along the run and vectors that lie across many runs alike.
inline constexpr std::int64_t kFoldChains = 32;

template <class Value>
struct FoldLoops {
  /// Of one contiguous run.
  Value (*fold)(Fold fold, const Value* x, std::int64_t count);
  /// Folds x[i] into totals[i].
  void (*fold_each)(Fold fold, Value* totals, const Value* x, std::int64_t count);
  /// The first place that holds `extreme` or NaN. There must be one.
  std::int64_t (*find)(const Value* x, Value extreme, std::int64_t count);
  /// Sets places[i] to `place` where x[i] is extremes[i] or NaN.
  void (*mark)(const Value* x, const Value* extremes, Value place, Value* places, std::int64_t count);
};

struct ReduceKernels {
  FoldLoops<float> floats;
  /// exp(x - peak), for x that are not above their peak. `out` may be `x`.
  void (*exp_below)(const float* x, float peak, float* out, std::int64_t count);
  void (*exp_below_each)(const float* x, const float* peaks, float* out, std::int64_t count);
};

}  // namespace treadle::cpu_backend
