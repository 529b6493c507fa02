#pragma once

#include <cstdint>

#include "core/op.h"
#include "treadle/ops/reduce.h"

namespace treadle::ops {

/// (x [..., length]) -> (values [..., count], i32 indices [..., count]): the start of each sorted row
struct Sort {
  static constexpr std::string_view kName = "sort";
  Order order;
  std::int64_t count;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops
