#pragma once

// Matrix products.

#include "treadle/tensor.h"

namespace treadle {

/// a [..., m, k] times b [..., k, n], floats of one type, as [..., m, n]. The outer axes broadcast. Transposed
/// views are as fast as plain operands. Throws ShapeError if the two k differ, and TypeError for a packed operand.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x [..., in] times the transpose of weight [out, in], as [..., out] in the float type of `x`. The weight is a float,
/// i8 or a block format; for the last two a back end may round each 32 elements of `x` to 8 bits and a scale.
Tensor linear(const Tensor& x, const Tensor& weight);

/// A matrix as i8 `codes` [rows, width], packed or not, and f32 `scales` [rows]: row r is codes[r] * scales[r].
struct RowScaled {
  Tensor codes;
  Tensor scales;
};

/// Rounds each row of a float matrix to [-127, 127] times its own scale. Throws ValueError if one is not finite.
RowScaled quantize_rows(const Tensor& weight);
Tensor dequantize(const RowScaled& weight);
Tensor linear(const Tensor& x, const RowScaled& weight);
Tensor take_rows(const RowScaled& table, const Tensor& indices);

}  // namespace treadle
