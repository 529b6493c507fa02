#pragma once

#include <cstdint>

#include "core/op.h"

namespace treadle::ops {

enum class Arithmetic : std::uint8_t { add, subtract, multiply, divide };

/// (a, b), floats of one type and shape.
struct Binary {
  static constexpr std::string_view kName = "binary";
  Arithmetic arithmetic;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops
