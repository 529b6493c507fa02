#pragma once

#include <cstdint>
#include <vector>

#include "core/op.h"
#include "treadle/ops/position.h"

namespace treadle::ops {

/// (positions)
struct RopeTable {
  static constexpr std::string_view kName = "rope_table";
  std::vector<double> frequencies;
  float magnitude;
  /// Whether the last axis of the positions holds those of one token.
  bool sectioned;
  /// For each pair, which of its token's positions it takes.
  std::vector<std::int32_t> axes;

  std::int64_t positions_per_token(const Shape& positions) const { return sectioned ? positions[-1] : 1; }

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (x, table), where the table has the outer axes of x, with or without the heads.
struct Rope {
  static constexpr std::string_view kName = "rope";
  RopePairing pairing;
  bool in_place = false;
  /// With the sines negated: the transpose of the rotation, which is its gradient.
  bool reversed = false;

  /// How many consecutive rows of `x` take the same cosines and sines.
  static std::int64_t heads_per_turn(const Shape& x, const Shape& table) { return table.rank() > x.rank() ? 1 : x[-2]; }

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops
