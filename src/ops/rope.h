#pragma once

#include <vector>

#include "core/op.h"
#include "treadle/ops/position.h"

namespace treadle::ops {

/// (positions)
struct RopeTable {
  static constexpr std::string_view kName = "rope_table";
  std::vector<double> frequencies;
  float magnitude;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// (x, table)
struct Rope {
  static constexpr std::string_view kName = "rope";
  RopePairing pairing;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops
