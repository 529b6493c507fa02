#pragma once

// The indices of a gather or a scatter, and where they lead. See ops/indexed.h for the operands.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {

/// Byte offsets from the first element of a source.
using OffsetPiece = std::array<std::int64_t, kPiece>;

class Indices {
 public:
  Indices(const Context& context, std::string_view caller, const Layout& source, int axis, const Layout& indices);

  /// Throws IndexError unless all the live ones are in range. Returns their shape, without the dead ones.
  Shape checked(const Context& context, const Launch& launch, const std::byte* base) const;

  /// The rows from one index of the axis to the next, on either side.
  std::int64_t inner_rows() const { return inner_rows_; }

  /// For indices that stand for whole rows: the row of the source that goes with a row of the picked side.
  std::int64_t source_row(const std::byte* base, std::int64_t row) const;

  /// For the others: where in the source the elements of a piece of the picked side lie.
  void locate(const std::byte* base, Span span, OffsetPiece& offsets) const;

 private:
  std::string_view caller_;
  Rows indices_;
  /// The source's strides over the indices' shape, with 0 along the axis.
  Layout origins_;
  std::int64_t source_size_;
  std::int64_t picked_size_;
  std::int64_t inner_rows_;
  /// In bytes.
  std::int64_t axis_stride_;
  std::int64_t column_stride_;
};

}  // namespace treadle::cpu_backend
