#pragma once

#include <cstdint>

namespace treadle::gpu {

enum class Language : std::uint8_t { opencl, cuda, hip, glsl };

/// All that the choice and the source of a kernel may depend on.
struct Target {
  Language language = Language::opencl;
  std::int64_t compute_units = 1;
  /// The memory that the items of one group can share.
  std::int64_t shared_bytes = 32 << 10;
  /// In a subgroup: 32 or 64.
  int lanes = 32;

  // The fast paths. Each has a portable form, which is used where it is false.
  bool subgroups = false;
  bool byte_dots = false;
  bool matrix_cores = false;
  bool blas = false;
  /// Whether a kernel starts while those before it still run.
  bool overlaps = false;
  /// Whether long loops are ended early, which each kernel then reports as a fault.
  bool cuts_loops = false;
  /// Whether packing gives a weight the device's own layout, or leaves it as it is.
  bool repacks = true;
};

}  // namespace treadle::gpu
