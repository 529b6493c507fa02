#pragma once

#include <cstdint>
#include <optional>

#include "backends/gpu/target.h"

namespace treadle::gpu {

enum class PoolKind : std::uint8_t { growing, best_fit, fixed_slots, none };

/// Each is the variable TREADLE_GPU_<NAME>, and docs/backends.md says what it does.
struct Settings {
  PoolKind pool = PoolKind::growing;
  bool trim = true;
  bool capture = true;
  bool peer_copies = true;
  /// Nothing leaves it to the driver.
  std::optional<bool> kernel_cache;

  bool repack = true;
  bool subgroups = true;
  bool byte_dots = true;
  bool matrix_cores = true;
  bool blas = true;
  bool overlap = true;
  /// Of an emulated subgroup.
  std::optional<int> lanes;

  /// Throws ValueError, listing what a variable may be.
  static Settings from_environment();

  /// What is left of a device's fast paths.
  Target restrict(Target target) const;
};

}  // namespace treadle::gpu
