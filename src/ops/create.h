#pragma once

// Ops that read nothing. The only input of each is the tensor that it writes.

#include <array>
#include <cstdint>

#include "core/op.h"
#include "ops/elementwise_kinds.h"

namespace treadle::ops {

/// (destination), contiguous floats or integers.
struct Fill {
  static constexpr std::string_view kName = "full";
  double value;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& /*call*/) const { return {}; }
};

/// (destination), contiguous with one axis. Element i is start + i step.
struct Arange {
  static constexpr std::string_view kName = "arange";
  double start;
  double step;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

using Words = std::array<std::uint32_t, 2>;

/// Threefry-2x32 with 20 rounds (Salmon et al., 2011). The low half of the key and of the counter is the first word.
Words threefry(std::uint64_t key, std::uint64_t counter);

/// (destination), contiguous f32 with one axis. With u and v the top 24 bits of the two words over 2^24, element i is
///     uniform:  u                                                   of threefry(seed, i)
///     normal:   sqrt(-2 log(1 - u)) sin(pi (v + 2^-25 - 1/2))       of threefry(seed, i + 2^63)
struct Random {
  static constexpr std::string_view kName = "random";
  Distribution distribution;
  std::uint64_t seed;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops
