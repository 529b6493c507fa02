#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/layout.h"

namespace treadle {

/// An operand as an op's reference sees it: rows of float64, whatever its type and strides.
class HostView {
 public:
  HostView(const Layout& layout, std::byte* data) : layout_(layout), data_(data) {}

  DType dtype() const { return layout_.dtype; }
  const Shape& shape() const { return layout_.shape; }
  std::int64_t rows() const { return row_count(layout_); }
  std::int64_t width() const { return row_width(layout_); }

  std::vector<double> read(std::int64_t row) const;
  std::vector<double> read_all() const;

  /// Rounds to the operand's type.
  void write(std::int64_t row, std::span<const double> values) const;

  /// A row as it is stored, without the gaps.
  std::vector<std::byte> read_stored(std::int64_t row) const;
  void write_stored(std::int64_t row, std::span<const std::byte> bytes) const;

 private:
  Layout layout_;
  std::byte* data_;
};

using HostViews = std::span<const HostView>;

}  // namespace treadle
