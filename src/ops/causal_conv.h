#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (x [batch, time, channels], taps [taps, channels], state [batch, taps - 1, channels]) gives (output, state).
struct CausalConv {
  static constexpr std::string_view kName = "causal_conv";
  enum Input : std::uint8_t { kInput, kTaps, kState };

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops
