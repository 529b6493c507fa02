#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (projected [time, batch, 4 width], weight [4 width, width], bias, hidden, cell) gives (output, hidden, cell).
/// The weight is any float matrix, packed or not. All else is contiguous f32.
struct Lstm {
  static constexpr std::string_view kName = "lstm";
  enum Input : std::uint8_t { kProjected, kWeight, kBias, kHidden, kCell };
  enum Output : std::uint8_t { kOutput, kLastHidden, kLastCell, kGates, kCells };
  /// Whether to give what the gradient needs too: the gates after their activations, and the cells
  /// [time + 1, batch, width] from the initial one on.
  bool keeps_steps;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// From what Lstm kept, the transpose of its weight and the gradients of its results, gives the gradients of
/// (projected, hidden, cell). Operands are typed and laid out as Lstm's.
struct LstmBackward {
  static constexpr std::string_view kName = "lstm_backward";
  enum Input : std::uint8_t { kGates, kWeight, kCells, kOutputGradient, kLastHiddenGradient, kLastCellGradient };
  enum Output : std::uint8_t { kProjectedGradient, kHiddenGradient, kCellGradient };

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops
