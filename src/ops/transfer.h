#pragma once

#include "core/op.h"

namespace treadle::ops {

/// The bytes of a dense input, on another device. A Channel runs this, and no device has a kernel for it.
struct Transfer {
  static constexpr std::string_view kName = "to";

  Signature infer(Layouts inputs) const { return {{Result::fresh(inputs[0].dtype, inputs[0].shape)}}; }
  Gradients gradient(const GradientCall& call) const { return {call.gradient()}; }
};

inline bool is_transfer(const Op& op) { return op.as<Transfer>() != nullptr; }

}  // namespace treadle::ops
