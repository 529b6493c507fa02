#pragma once

// Every op takes any view, runs on the device that holds its operands, and returns a new contiguous tensor unless it
// says otherwise. "Float" means f32, f16 or bf16; sums are kept in f32 at least. Operands that do not fit throw
// ShapeError, TypeError or DeviceError at the call.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

// ---- Host data ----

/// A copy of row-major bytes, which must be exactly as many as the shape needs.
Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype, Device& device = cpu());
Tensor from_values(std::span<const float> values, const Shape& shape, Device& device = cpu());
Tensor from_values(std::span<const std::int32_t> values, const Shape& shape, Device& device = cpu());

/// The stored bytes in row-major order. Throws ValueError on a traced value.
std::vector<std::byte> to_bytes(const Tensor& x);

/// The elements in row-major order, decoded. Throws ValueError on a traced value.
std::vector<float> to_floats(const Tensor& x);

/// `x` on `device`. Two devices that both work in host memory share the elements, unless they are packed.
Tensor to(const Tensor& x, Device& device);

// ---- Views ----
// A view shares its source's elements. That of a block format must keep the last axis in whole, contiguous blocks.

/// The same elements under another shape, in which one size may be -1. Copies only when no strides can express it.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Axis i of the result is axis `axes[i]` of `x`.
Tensor permute(const Tensor& x, const Shape& axes);

/// Swaps two axes.
Tensor transpose(const Tensor& x, int first = -2, int second = -1);

/// Elements start, start + step, ... before `stop` along `axis`. Needs 0 <= start <= stop <= size and step >= 1.
Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// Repeats axes of size 1 and adds outer axes, by NumPy's rule. The result cannot be written to.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

// ---- Copies and conversions ----

/// Writes `source`, broadcast and converted, into `destination`, and returns that. The two may overlap.
/// Floats round to nearest even; going to an integer they are truncated and saturate, and NaN gives 0.
/// Throws UnsupportedError for a block format that has no encoder.
Tensor copy(const Tensor& source, const Tensor& destination);

/// `x` converted as by copy(), or `x` itself if it has that type.
Tensor cast(const Tensor& x, DType dtype);

/// `x` in a block format, whose block size must divide the last axis.
Tensor quantize(const Tensor& x, DType dtype);

/// `x` itself if it is contiguous, or else a copy that is. This reads a packed tensor back.
Tensor contiguous(const Tensor& x);

/// An immutable copy of a weight [..., rows, width] in the layout that its device multiplies fastest, with the same
/// type and values. linear(), take_rows() and the copies take it; other ops and views throw TypeError.
Tensor pack(const Tensor& weight);

/// Rows of `table` [rows, width], of any type, as f32 [..., width] for i32 or i64 `indices` [...].
/// An index outside [0, rows) throws IndexError.
Tensor take_rows(const Tensor& table, const Tensor& indices);

// ---- Elementwise ----

/// Two floats of one type, broadcast against each other by NumPy's rule.
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);

enum class Activation : std::uint8_t {
  relu,       ///< max(x, 0)
  silu,       ///< x / (1 + exp(-x))
  gelu,       ///< x (1 + erf(x / sqrt(2))) / 2
  gelu_tanh,  ///< x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
};

Tensor activate(const Tensor& x, Activation activation);
inline Tensor relu(const Tensor& x) { return activate(x, Activation::relu); }
inline Tensor silu(const Tensor& x) { return activate(x, Activation::silu); }
inline Tensor gelu(const Tensor& x) { return activate(x, Activation::gelu); }

/// activation(gate) * up, for floats of one shape and type: SwiGLU, GeGLU and ReGLU.
Tensor gated(const Tensor& gate, const Tensor& up, Activation activation);

// ---- Norms, over the last axis of a float. A compiled program fuses a following `* gain + shift`. ----

/// x / sqrt(mean(x^2) + epsilon)
Tensor rms_norm(const Tensor& x, float epsilon);

/// (x - mean(x)) / sqrt(variance(x) + epsilon), with the biased variance.
Tensor layer_norm(const Tensor& x, float epsilon);

// ---- Products ----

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

// ---- Rotary position embedding ----

/// base^(-2 i / rotary_dims) for each pair i: radians per position. Scale them to stretch a context.
std::vector<double> rope_frequencies(std::int64_t rotary_dims, double base);

/// f32 [..., 2, pairs] for i32 `positions` [...]: `magnitude` times the cosines, then the sines, of
/// position * frequency.
Tensor rope_table(const Tensor& positions, std::vector<double> frequencies, float magnitude = 1.0F);

enum class RopePairing : std::uint8_t {
  half,         ///< channel i turns with i + pairs, as in Hugging Face checkpoints
  interleaved,  ///< channel 2 i turns with 2 i + 1
};

/// Turns the first 2 * pairs channels of each head of float `x` [..., heads, head_dim] by `table` [..., 2, pairs].
/// The other channels pass through.
Tensor rope(const Tensor& x, const Tensor& table, RopePairing pairing = RopePairing::half);

}  // namespace treadle
