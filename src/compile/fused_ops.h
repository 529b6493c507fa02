#pragma once

// The ops that fusion makes. All their activations are f32, and each stage rounds as the op that it stands for does.
// A device that refuses one is given the parts instead. Attributes name the optional inputs by position.

#include <vector>

#include "ops/activation.h"
#include "ops/norm.h"
#include "ops/rope.h"

namespace treadle::ops {

inline constexpr int kAbsent = -1;

/// norm(input 0) * gain + shift. The gain and shift are one contiguous row, broadcast.
struct AffineNorm {
  static constexpr std::string_view kName = "affine_norm";
  Norm norm;
  int gain = kAbsent;
  int shift = kAbsent;

  Signature infer(Layouts inputs) const;
};

/// activation(linear(x, weight) * scale + bias) * linear(x, up) + residual, where each stage may be left out.
/// The scale and bias are one contiguous row, broadcast, and the residual is dense.
struct Product {
  int weight;
  int scale = kAbsent;
  int bias = kAbsent;
  bool activated = false;
  Activation activation = Activation::relu;
  int up = kAbsent;
  int residual = kAbsent;
};

/// One output for each product, all of the same x: input 0, normalised or as it is.
struct FusedLinear {
  static constexpr std::string_view kName = "fused_linear";
  static constexpr int kMaxProducts = 4;
  std::vector<Product> products;
  bool normalized = false;
  AffineNorm norm{};

  Signature infer(Layouts inputs) const;
};

/// WriteCache of rope(keys, table), with the table as one more input.
struct RopeWriteCache {
  static constexpr std::string_view kName = "rope_write_cache";
  static constexpr int kTable = 7;
  Rope rope;

  Signature infer(Layouts inputs) const;
};

}  // namespace treadle::ops
