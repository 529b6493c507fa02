#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (table, indices)
struct TakeRows {
  static constexpr std::string_view kName = "take_rows";

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops
