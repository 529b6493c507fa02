#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/context.h"
#include "formats/format.h"

namespace treadle::cpu_backend {

/// Rows are converted this many elements at a time, on the stack. Every block size divides it.
inline constexpr std::int64_t kPiece = 512;
using FloatPiece = std::array<float, kPiece>;
using BytePiece = std::array<std::byte, kPiece * sizeof(std::int64_t)>;

/// Part of a row.
struct Span {
  std::int64_t row;
  std::int64_t first;
  std::int64_t count;
};

/// Lets a loop over contiguous f32 serve any type and strides. A row that already is that is used where it lies; any
/// other goes through the caller's `buffer`, which has room for the span.
class Rows {
 public:
  Rows(const Context& context, const Layout& layout);

  const Layout& layout() const { return layout_; }
  const Format& format() const { return *format_; }
  std::int64_t width() const { return width_; }

  /// The bytes of so many elements, in whole blocks.
  std::int64_t bytes(std::int64_t count) const {
    return (format_->block_size == 1 ? count : count / format_->block_size) * format_->block_bytes;
  }

  /// The stored bytes without gaps.
  const std::byte* read_stored(const std::byte* base, Span span, std::byte* buffer) const;
  void write_stored(std::byte* base, Span span, const std::byte* stored) const;

  const float* read(const std::byte* base, Span span, float* buffer) const;

  /// Where to compute values that write() is then given.
  float* target(std::byte* base, Span span, float* buffer) const;
  void write(std::byte* base, Span span, const float* values) const;

  void decode(const std::byte* stored, float* values, std::int64_t count) const;
  void encode(const float* values, std::byte* stored, std::int64_t count) const;

 private:
  std::int64_t offset(Span span) const;
  bool is_plain() const { return layout_.dtype == DType::f32 && column_stride_ == 1; }

  const RowKernels* kernels_;
  Layout layout_;
  const Format* format_;
  std::int64_t width_;
  std::int64_t column_stride_;
  /// In bytes, or -1 if the rows are not evenly spaced.
  std::int64_t row_stride_;
};

/// An integer of a tensor of indices, counted in row-major order.
std::int64_t index_at(const Layout& layout, const std::byte* base, std::int64_t position);

/// Makes rows as long as they can be, by merging last axes for as long as all the layouts, of one shape, allow it.
void merge_last_axes(std::span<Layout> layouts, bool keep_first_axis);

/// Calls visit(Span) for each piece of at most `piece` elements of each row, on several threads if there are enough.
template <class Visit>
void for_each_piece(const Context& context, std::int64_t rows, std::int64_t width, std::int64_t piece,
                    const Visit& visit) {
  // A task takes at least 16 rows at a time, so that a transposed operand's cache lines are used whole.
  constexpr std::int64_t kTaskElements = 16 << 10;
  if (rows == 0 || width == 0) return;
  const std::int64_t task_width = std::min(width, round_up(kTaskElements / std::min<std::int64_t>(rows, 16), piece));
  const std::int64_t task_rows = ceil_divide(kTaskElements, task_width);
  const std::int64_t across = ceil_divide(width, task_width);
  context.for_each(ceil_divide(rows, task_rows) * across, [&](std::int64_t task, int /*thread*/) {
    const std::int64_t top = task / across * task_rows;
    const std::int64_t left = task % across * task_width;
    for (std::int64_t first = left; first < std::min(width, left + task_width); first += piece) {
      for (std::int64_t row = top; row < std::min(rows, top + task_rows); ++row) {
        visit(Span{row, first, std::min(piece, width - first)});
      }
    }
  });
}

/// The same over the live part of an operand of an elementwise op.
template <class Visit>
void for_each_live_piece(const Context& context, const Launch& launch, const Rows& operand, const Visit& visit) {
  const std::int64_t width = operand.layout().shape.rank() == 1 ? live_count(launch, operand.width()) : operand.width();
  for_each_piece(context, live_rows(launch, operand.layout()), width, kPiece, visit);
}

/// Calls visit(row, thread) for each row, on several threads if there are enough.
template <class Visit>
void for_each_row(const Context& context, std::int64_t rows, std::int64_t cost_of_row, const Visit& visit) {
  const std::int64_t task_rows = ceil_divide(16 << 10, std::max<std::int64_t>(cost_of_row, 1));
  context.for_each_in_shares(ceil_divide(rows, task_rows), context.threads, [&](std::int64_t task, int thread) {
    for (std::int64_t row = task * task_rows; row < std::min(rows, (task + 1) * task_rows); ++row) visit(row, thread);
  });
}

}  // namespace treadle::cpu_backend
