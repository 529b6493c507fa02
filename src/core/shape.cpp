#include "treadle/shape.h"

#include <algorithm>

#include "base/fail.h"
#include "base/sizes.h"

namespace treadle {

Shape::Shape(std::span<const std::int64_t> sizes) {
  for (const std::int64_t size : sizes) push_back(size);
}

void Shape::push_back(std::int64_t size) {
  if (rank_ == kMaxRank) fail<ShapeError>("a tensor has at most {} axes", kMaxRank);
  sizes_[index(rank_++)] = size;
}

std::int64_t Shape::count() const {
  // Sizes of 0 are left out of the check, so that strides and row counts of an empty tensor cannot overflow either.
  std::int64_t product = 1;
  bool is_empty = false;
  for (const std::int64_t size : *this) {
    if (size < 0) fail<ShapeError>("shape {} has a negative size", to_string(*this));
    const std::optional<std::int64_t> next = checked_multiply(product, std::max<std::int64_t>(size, 1));
    if (!next) fail<ShapeError>("shape {} has too many elements", to_string(*this));
    product = *next;
    is_empty = is_empty || size == 0;
  }
  return is_empty ? 0 : product;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace treadle
