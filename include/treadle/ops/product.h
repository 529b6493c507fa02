#pragma once

// Matrix products.

#include "treadle/tensor.h"

namespace treadle {

/// a [..., m, k] times b [..., k, n], floats of one type, as [..., m, n]. The outer axes broadcast. Transposed
/// views are as fast as plain operands. Throws ShapeError if the two k differ, and TypeError for a packed operand.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x [..., in] times the transpose of weight [out, in], as [..., out] in the float type of `x`. The weight is a float,
/// i8 or a block format; for the last two a back end may round each 32 elements of `x` to 8 bits and a scale.
/// Gradients do not round so. For a bias, add it to the result.
///
/// A weight [..., out, in] with outer axes has a matrix for each x [..., tokens, in]. The outer axes broadcast, and one
/// of the weight may also divide that of `x`: each of its indices then serves that many neighbours, as grouped heads
/// do.
Tensor linear(const Tensor& x, const Tensor& weight);

/// For each token t and choice j, linear() of its input and experts[ids[t, j]], as [tokens, k, out]. `experts` is a
/// weight [experts, out, in] of any type, packed or not, and `ids` is i32 or i64 [tokens, k]. `x` is [tokens, in], or
/// [tokens, k, in] with an input for each choice. The ids are data, so a compiled program serves any routing. One that
/// names no expert throws IndexError.
Tensor expert_linear(const Tensor& x, const Tensor& experts, const Tensor& ids);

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
