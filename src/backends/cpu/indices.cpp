#include "backends/cpu/indices.h"

#include <atomic>

#include "ops/checks.h"
#include "ops/sizes_around.h"

namespace treadle::cpu_backend {
namespace {

template <class Index>
bool any_outside(const std::byte* stored, std::int64_t count, std::int64_t size) {
  const auto* indices = reinterpret_cast<const Index*>(stored);
  for (std::int64_t i = 0; i < count; ++i) {
    if (static_cast<std::uint64_t>(indices[i]) >= static_cast<std::uint64_t>(size)) return true;
  }
  return false;
}

template <class Index>
void find_offsets(const std::byte* stored, std::int64_t count, std::int64_t origin, std::int64_t column_stride,
                  std::int64_t axis_stride, std::int64_t* offsets) {
  const auto* indices = reinterpret_cast<const Index*>(stored);
  for (std::int64_t i = 0; i < count; ++i) offsets[i] = origin + i * column_stride + indices[i] * axis_stride;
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
  const auto check = distinct.dtype == DType::i32 ? any_outside<std::int32_t> : any_outside<std::int64_t>;
  std::atomic<bool> is_refused = false;
  for_each_piece(context, row_count(distinct), rows.width(), kPiece, [&](Span span) {
    alignas(std::int64_t) BytePiece buffer;
    if (check(rows.read_stored(base, span, buffer.data()), span.count, source_size_)) is_refused = true;
  });
  // A task cannot throw, and the message should name the first.
  for (std::int64_t i = 0; is_refused && i < distinct.shape.count(); ++i) {
    ops::require_index(caller_, "index", index_at(distinct, base, i), source_size_);
  }
  return live;
}

std::int64_t Indices::source_row(const std::byte* base, std::int64_t row) const {
  const std::int64_t outer = row / (inner_rows_ * picked_size_);
  return (outer * source_size_ + index_at(indices_.layout(), base, row)) * inner_rows_ + row % inner_rows_;
}

void Indices::locate(const std::byte* base, Span span, OffsetPiece& offsets) const {
  const auto find = indices_.layout().dtype == DType::i32 ? find_offsets<std::int32_t> : find_offsets<std::int64_t>;
  alignas(std::int64_t) BytePiece buffer;
  find(indices_.read_stored(base, span, buffer.data()), span.count,
       row_offset(origins_, span.row) + span.first * column_stride_, column_stride_, axis_stride_, offsets.data());
}

}  // namespace treadle::cpu_backend
