#pragma once

// Elements to and from the host, between devices, and between types.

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
Tensor from_values(std::span<const std::int64_t> values, const Shape& shape, Device& device = cpu());

/// The stored bytes in row-major order. Throws ValueError on a traced value.
std::vector<std::byte> to_bytes(const Tensor& x);

/// The elements in row-major order, decoded. Throws ValueError on a traced value.
std::vector<float> to_floats(const Tensor& x);

/// The elements in row-major order, exactly. Throws TypeError unless they are integers, and ValueError if traced.
std::vector<std::int64_t> to_integers(const Tensor& x);

/// `x` on `device`. Two devices that both work in host memory share the elements, unless they are packed.
Tensor to(const Tensor& x, Device& device);

// ---- Copies and conversions ----

/// Writes `source`, broadcast and converted, into `destination`, and returns that. The two may overlap.
/// Floats round to nearest even; going to an integer they are truncated and saturate, and NaN gives 0.
/// Throws UnsupportedError for a block format that has no encoder.
Tensor copy(const Tensor& source, const Tensor& destination);

/// A contiguous copy, which shares nothing with `x`.
Tensor clone(const Tensor& x);

/// `x` converted as by copy(), or `x` itself if it has that type.
Tensor cast(const Tensor& x, DType dtype);

/// `x` in a block format, whose block size must divide the last axis.
Tensor quantize(const Tensor& x, DType dtype);

/// `x` itself if it is contiguous, or else a copy that is. This reads a packed tensor back.
Tensor contiguous(const Tensor& x);

/// An immutable copy of a weight [..., rows, width] in the layout that its device multiplies fastest, with the same
/// type and values. linear(), take_rows() and the copies take it; other ops and views throw TypeError.
Tensor pack(const Tensor& weight);

}  // namespace treadle
