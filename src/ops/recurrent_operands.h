#pragma once

// The recurrences' ops take f32 alone. Converting an operand is one pass over it, where a step makes many.

#include <string_view>

#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"

namespace treadle::ops {

/// Checks the operands of one public call, in whose name it throws.
class RecurrentOperands {
 public:
  RecurrentOperands(std::string_view call, Device& device) : call_(call), device_(&device) {}

  /// The layout of an operand that is there, and on the call's device.
  const Layout& layout(std::string_view role, const Tensor& operand) const {
    if (!operand) fail<ValueError>("{}: {} is no tensor", call_, role);
    if (&operand.device() != device_) {
      fail<DeviceError>("{}: {} is on {}, not {}; move it with to()", call_, role,
                        describe(operand.device()).description, describe(*device_).description);
    }
    return operand.data().layout;
  }

  const Shape& shape(std::string_view role, const Tensor& operand, int rank) const {
    require_rank(call_, role, layout(role, operand), rank);
    return operand.shape();
  }

  /// A float of this shape, as f32.
  Tensor floats(std::string_view role, const Tensor& operand, const Shape& shape) const {
    require_float(call_, role, layout(role, operand));
    require_shape(call_, role, operand.data().layout, shape);
    if (operand.is_packed()) fail<TypeError>("{}: {} is packed; read it back with contiguous()", call_, role);
    return cast(operand, DType::f32);
  }

  Tensor floats_or_zeros(std::string_view role, const Tensor& operand, const Shape& shape) const {
    return operand ? floats(role, operand, shape) : zeros(shape, DType::f32, *device_);
  }

 private:
  std::string_view call_;
  Device* device_;
};

}  // namespace treadle::ops
