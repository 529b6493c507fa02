#include "backends/cpu/rows.h"

#include <cstring>

namespace treadle::cpu_backend {
namespace {

template <std::size_t kBytes>
void move_each(const std::byte* from, std::int64_t from_stride, std::byte* to, std::int64_t to_stride,
               std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride * kBytes, from + i * from_stride * kBytes, kBytes);
}

void move_elements(std::int64_t bytes, const std::byte* from, std::int64_t from_stride, std::byte* to,
                   std::int64_t to_stride, std::int64_t count) {
  const auto move = bytes == 1 ? move_each<1> : bytes == 2 ? move_each<2> : bytes == 4 ? move_each<4> : move_each<8>;
  move(from, from_stride, to, to_stride, count);
}

std::int64_t even_row_stride(const Layout& layout) {
  std::int64_t stride = 0;
  std::int64_t rows = 1;
  for (int axis = layout.shape.rank() - 2; axis >= 0; --axis) {
    if (layout.shape[axis] <= 1) continue;
    if (rows == 1) stride = layout.strides[axis];
    if (layout.strides[axis] != stride * rows) return -1;
    rows *= layout.shape[axis];
  }
  return stored_bytes(layout.dtype, stride);
}

bool is_narrow_float(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

}  // namespace

Rows::Rows(const Context& context, const Layout& layout)
    : kernels_(&context.rows()),
      layout_(layout),
      format_(&format_of(layout.dtype)),
      width_(row_width(layout)),
      column_stride_(column_stride(layout)),
      row_stride_(layout.shape.count() == 0 ? 0 : even_row_stride(layout)) {}

std::int64_t Rows::offset(Span span) const {
  return (row_stride_ >= 0 ? span.row * row_stride_ : row_offset(layout_, span.row)) +
         bytes(span.first) * column_stride_;
}

void Rows::decode(const std::byte* stored, float* values, std::int64_t count) const {
  if (is_narrow_float(layout_.dtype)) {
    kernels_->widen(layout_.dtype, stored, values, count);
  } else {
    format_->decode(stored, values, count);
  }
}

void Rows::encode(const float* values, std::byte* stored, std::int64_t count) const {
  if (is_narrow_float(layout_.dtype)) {
    kernels_->narrow(layout_.dtype, values, stored, count);
  } else if (layout_.dtype == DType::f32) {
    std::memcpy(stored, values, bytes(count));
  } else {
    format_->encode(values, stored, count);
  }
}

const std::byte* Rows::read_stored(const std::byte* base, Span span, std::byte* buffer) const {
  if (column_stride_ == 1) return base + offset(span);
  move_elements(format_->block_bytes, base + offset(span), column_stride_, buffer, 1, span.count);
  return buffer;
}

void Rows::write_stored(std::byte* base, Span span, const std::byte* stored) const {
  if (column_stride_ == 1) {
    std::memcpy(base + offset(span), stored, bytes(span.count));
  } else {
    move_elements(format_->block_bytes, stored, 1, base + offset(span), column_stride_, span.count);
  }
}

const float* Rows::read(const std::byte* base, Span span, float* buffer) const {
  if (is_plain()) return reinterpret_cast<const float*>(base + offset(span));
  BytePiece stored;
  for (std::int64_t done = 0; done < span.count; done += kPiece) {
    const Span piece{span.row, span.first + done, std::min(kPiece, span.count - done)};
    decode(read_stored(base, piece, stored.data()), buffer + done, piece.count);
  }
  return buffer;
}

float* Rows::target(std::byte* base, Span span, float* buffer) const {
  return is_plain() ? reinterpret_cast<float*>(base + offset(span)) : buffer;
}

void Rows::write(std::byte* base, Span span, const float* values) const {
  if (column_stride_ == 1) {
    std::byte* destination = base + offset(span);
    if (static_cast<const void*>(values) != destination) encode(values, destination, span.count);
    return;
  }
  BytePiece stored;
  for (std::int64_t done = 0; done < span.count; done += kPiece) {
    const Span piece{span.row, span.first + done, std::min(kPiece, span.count - done)};
    encode(values + done, stored.data(), piece.count);
    write_stored(base, piece, stored.data());
  }
}

std::int64_t index_at(const Layout& layout, const std::byte* base, std::int64_t position) {
  std::int64_t offset = 0;
  for (int axis = layout.shape.rank() - 1; axis > 0; --axis) {
    offset += position % layout.shape[axis] * layout.strides[axis];
    position /= layout.shape[axis];
  }
  if (layout.shape.rank() > 0) offset += position * layout.strides[0];
  if (layout.dtype == DType::i32) return reinterpret_cast<const std::int32_t*>(base)[offset];
  return reinterpret_cast<const std::int64_t*>(base)[offset];
}

void merge_last_axes(std::span<Layout> layouts, bool keep_first_axis) {
  const auto continues = [](const Layout& layout) {
    return layout.shape[-2] == 1 || layout.shape[-1] == 1 ||
           layout.strides[-2] == layout.strides[-1] * layout.shape[-1];
  };
  while (layouts[0].shape.rank() > (keep_first_axis ? 2 : 1) && std::ranges::all_of(layouts, continues)) {
    for (Layout& layout : layouts) {
      if (layout.shape[-1] != 1) layout.strides[-2] = layout.strides[-1];
      layout.shape[-2] *= layout.shape[-1];
      layout.shape = Shape(std::span(layout.shape.begin(), layout.shape.end() - 1));
      layout.strides = Strides(std::span(layout.strides.begin(), layout.strides.end() - 1));
    }
  }
}

}  // namespace treadle::cpu_backend
