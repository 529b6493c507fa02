#include "backends/cpu/indices.h"

#include <atomic>

#include "ops/checks.h"
#include "ops/sizes_around.h"

namespace treadle::cpu_backend {
namespace {

/// Calls visit(i, index) for each index of a span.
template <class Visit>
void for_each_index(const Rows& indices, const std::byte* base, Span span, const Visit& visit) {
  alignas(std::int64_t) BytePiece buffer;
  const std::byte* stored = indices.read_stored(base, span, buffer.data());
  const auto walk = [&](const auto* values) {
    for (std::int64_t i = 0; i < span.count; ++i) visit(i, std::int64_t{values[i]});
  };
  if (indices.layout().dtype == DType::i32) return walk(reinterpret_cast<const std::int32_t*>(stored));
  walk(reinterpret_cast<const std::int64_t*>(stored));
}

}  // namespace

Indices::Indices(const Context& context, std::string_view caller, const Layout& source, int axis, const Layout& indices)
    : caller_(caller),
      indices_(context, indices),
      origins_{source.dtype, indices.shape, ops::with_size(source.strides, axis, 0)},
      source_size_(source.shape[axis]),
      picked_size_(indices.shape[axis]),
      inner_rows_(ops::count_of_axes(indices.shape, axis + 1, indices.shape.rank() - 1)),
      axis_stride_(source.strides[axis] * block_bytes(source.dtype)),
      column_stride_(origins_.strides[-1] * block_bytes(source.dtype)) {}

Shape Indices::checked(const Context& context, const Launch& launch, const std::byte* base) const {
  Layout distinct = indices_.layout();
  distinct.shape[0] = live_count(launch, distinct.shape[0]);
  const Shape live = distinct.shape;
  for (int axis = 0; axis < live.rank(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.shape[axis] = std::min<std::int64_t>(live[axis], 1);
  }
  merge_last_axes({&distinct, 1}, false);

  const Rows rows(context, distinct);
  std::atomic<bool> any_outside = false;
  for_each_piece(context, row_count(distinct), rows.width(), kPiece, [&](Span span) {
    bool outside = false;
    for_each_index(rows, base, span, [&](std::int64_t /*i*/, std::int64_t index) {
      outside |= static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(source_size_);
    });
    if (outside) any_outside = true;
  });
  for (std::int64_t i = 0; any_outside && i < distinct.shape.count(); ++i) {
    ops::require_index(caller_, "index", index_at(distinct, base, i), source_size_);
  }
  return live;
}

std::int64_t Indices::source_row(const std::byte* base, std::int64_t row) const {
  const std::int64_t outer = row / (inner_rows_ * picked_size_);
  return (outer * source_size_ + index_at(indices_.layout(), base, row)) * inner_rows_ + row % inner_rows_;
}

void Indices::locate(const std::byte* base, Span span, OffsetPiece& offsets) const {
  const std::int64_t column_stride = column_stride_;
  const std::int64_t axis_stride = axis_stride_;
  const std::int64_t origin = row_offset(origins_, span.row) + span.first * column_stride;
  for_each_index(indices_, base, span, [&](std::int64_t i, std::int64_t index) {
    offsets[i] = origin + i * column_stride + index * axis_stride;
  });
}

}  // namespace treadle::cpu_backend
