#pragma once

// How the operators find the elements of a tensor.

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "operators.h"

namespace mock {

/// A tile interleaves so many rows, element by element.
inline constexpr std::int64_t kTileRows = 16;

inline std::int64_t element_bytes(Type type) { return type == Type::f16 || type == Type::bf16 ? 2 : 4; }

inline std::int64_t row_width(const Tensor& x) { return x.shape.empty() ? 1 : x.shape.back(); }

inline std::int64_t row_count(const Tensor& x) {
  std::int64_t rows = 1;
  for (std::size_t axis = 0; axis + 1 < x.shape.size(); ++axis) rows *= x.shape[axis];
  return rows;
}

template <class Value>
Value load(const std::byte* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline float from_f16(std::uint16_t bits) {
  const std::uint32_t moved = (bits & 0x7FFFU) << 13;
  const bool is_finite = (bits & 0x7C00U) != 0x7C00U;
  const float size = is_finite ? std::bit_cast<float>(moved) * 0x1p112F : std::bit_cast<float>(moved | 0x7F800000U);
  return (bits & 0x8000U) != 0 ? -size : size;
}

class Row {
 public:
  Row(const Tensor& x, std::int64_t index) : first_(bytes_at(x.address)), type_(x.type), step_(element_bytes(x.type)) {
    if (x.tiled) {
      first_ += (index / kTileRows * kTileRows * row_width(x) + index % kTileRows) * step_;
      step_ *= kTileRows;
      return;
    }
    for (auto axis = std::ssize(x.shape) - 2; axis >= 0; --axis) {
      first_ += index % x.shape[axis] * x.strides[axis] * step_;
      index /= x.shape[axis];
    }
    if (!x.shape.empty()) step_ *= x.strides.back();
  }

  std::byte* at(std::int64_t column) const { return first_ + column * step_; }

  /// Of a float type.
  float operator[](std::int64_t column) const {
    if (type_ == Type::f32) return load<float>(at(column));
    const auto bits = load<std::uint16_t>(at(column));
    return type_ == Type::f16 ? from_f16(bits) : std::bit_cast<float>(std::uint32_t{bits} << 16);
  }

  /// Of f32.
  void set(std::int64_t column, float value) const { std::memcpy(at(column), &value, sizeof value); }

 private:
  std::byte* first_;
  Type type_;
  std::int64_t step_;
};

/// Of an i32 tensor, counted in row-major order.
inline std::int32_t integer_at(const Tensor& x, std::int64_t index) {
  return load<std::int32_t>(Row(x, index / row_width(x)).at(index % row_width(x)));
}

}  // namespace mock
