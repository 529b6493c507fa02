#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace treadle {

inline constexpr int kMaxRank = 8;  ///< the most axes of a tensor

/// One number for each axis, outermost first, as in NumPy. More than kMaxRank of them is a ShapeError.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const std::int64_t> sizes);

  int rank() const { return rank_; }

  /// The product of the sizes. Throws ShapeError if one is negative or the product overflows.
  std::int64_t count() const;

  /// A negative axis counts from the end. Unchecked.
  std::int64_t operator[](int axis) const { return sizes_[index(axis)]; }
  std::int64_t& operator[](int axis) { return sizes_[index(axis)]; }

  const std::int64_t* begin() const { return sizes_.data(); }
  const std::int64_t* end() const { return sizes_.data() + rank_; }
  void push_back(std::int64_t size);

  bool operator==(const Shape&) const = default;

 private:
  std::size_t index(int axis) const { return static_cast<std::size_t>(axis < 0 ? axis + rank_ : axis); }

  std::array<std::int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

/// The distance between neighbours along each axis, in elements.
using Strides = Shape;

/// Such as "[4, 512]".
std::string to_string(const Shape& shape);

}  // namespace treadle
