#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa/position.h"
#include "backends/cpu/rows.h"
#include "ops/rope.h"

namespace treadle::cpu_backend {

/// Turns heads, for RoPE itself and for the kernels that it is fused into.
class Rotator {
 public:
  Rotator(const Context& context, const ops::Rope& op, const Layout& x, const Layout& table);

  /// The room that turn_of() needs, in floats.
  std::int64_t table_floats() const { return 2 * table_.width(); }

  /// A Turn serves the rows of x up to the next multiple of this.
  std::int64_t heads_per_turn() const { return heads_per_turn_; }

  /// That of a row of x. It may point into `buffer`.
  Turn turn_of(const std::byte* table, std::int64_t row, float* buffer) const;

  /// Puts a whole row of x, turned, in `out`, which may be that row itself.
  void rotate(const Turn& turn, const std::byte* x, std::int64_t row, float* out) const;

 private:
  const PositionKernels* kernels_;
  ops::Rope op_;
  Rows x_;
  Rows table_;
  std::int64_t heads_per_turn_;
};

}  // namespace treadle::cpu_backend
