#pragma once

#include <cstdint>

#include "core/op.h"

namespace treadle::ops {

/// What a device can run out of.
enum class Resource : std::uint8_t {
  bytes,      ///< read from memory, or from whichever cache holds them
  f32_macs,   ///< multiply-accumulates of floats
  int8_macs,  ///< of bytes with bytes
  int4_macs,  ///< of bytes with codes so small that 16-bit sums hold their products
};

/// (memory): uses one resource as fast as the device can, and does nothing else. Its time gives the ceiling that other
/// kernels are held against. `memory` is contiguous. The f32 result means nothing, so there is no reference.
struct Peak {
  static constexpr std::string_view kName = "peak";
  Resource resource;
  /// The least to do: passes over `memory`, or multiply-accumulates.
  std::int64_t amount;
  /// How many places each reader reads from in turn: one alone keeps too few requests in flight.
  std::int64_t streams;

  Signature infer(Layouts inputs) const;
};

}  // namespace treadle::ops
