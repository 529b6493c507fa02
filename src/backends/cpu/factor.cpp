#include "backends/cpu/factor.h"

#include <array>
#include <utility>

#include "backends/cpu/isa/matmul.h"

namespace treadle::cpu_backend {
namespace {

/// Rows that are dealt out to panels together.
constexpr std::int64_t kDealtRows = 8;

bool is_stored_by_column(const Layout& layout) {
  if (layout.packed || is_quantized(layout.dtype) || layout.shape[-2] == 1) return false;
  return layout.strides[-2] == 1 && (layout.strides[-1] != 1 || layout.shape[-1] == 1);
}

}  // namespace

Layout transposed(Layout layout) {
  std::swap(layout.shape[-2], layout.shape[-1]);
  std::swap(layout.strides[-2], layout.strides[-1]);
  return layout;
}

std::int64_t Factor::buffer_floats(std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  return std::max(rows * pitch(depth) + kWidestPanel * pitch(rows), kWidestPanel * pitch(std::max(depth, columns)));
}

FloatRows::FloatRows(const Context& context, const Layout& layout)
    : kernels_(context.isa->matmul),
      rows_(context, layout),
      in_place_(!layout.packed && layout.dtype == DType::f32 && column_stride(layout) == 1) {
  if (layout.packed) panels_.emplace(*context.isa, layout.dtype, layout.shape);
}

std::int64_t FloatRows::column_unit() const {
  return std::max<std::int64_t>(rows_.format().block_size, panels_ ? kStep : 1);
}

const float* FloatRows::read(const std::byte* base, Span span, float* buffer) const {
  if (!panels_) return rows_.read(base, span, buffer);
  BytePiece stored;
  for (std::int64_t done = 0; done < span.count; done += kPiece) {
    const Span piece{span.row, span.first + done, std::min(kPiece, span.count - done)};
    panels_->read_row(base, piece, stored.data());
    rows_.decode(stored.data(), buffer + done, piece.count);
  }
  return buffer;
}

void FloatRows::read(const std::byte* base, Interval rows, Interval columns, float* buffer,
                     const float** starts) const {
  const std::int64_t stride = rows_.layout().strides[-2];
  for (std::int64_t i = 0; i < rows.count; ++i, buffer += Factor::pitch(columns.count)) {
    starts[i] = in_place_ && i > 0 ? starts[0] + i * stride
                                   : read(base, {rows.first + i, columns.first, columns.count}, buffer);
  }
}

std::int64_t FloatRows::turn_panels(const std::byte* base, Interval rows, Interval columns, float* buffer,
                                    float* panels) const {
  const DType dtype = rows_.layout().dtype;
  const std::int64_t lanes = kernels_->lanes;
  if (!panels_ || !is_float(dtype) || rows.first % lanes != 0) return 0;
  const std::int64_t width = kernels_->panel_width;
  // A stored row is padded with zeros to whole steps, and so to whole panels.
  const std::int64_t filled = round_up(columns.count, width);
  std::array<const float*, kWidestPanel> starts;
  std::int64_t done = 0;
  for (; done + lanes <= rows.count; done += lanes) {
    const std::byte* stored =
        base + (rows.first + done) / lanes * panels_->panel_bytes() + panels_->bytes(columns.first);
    if (dtype != DType::f32) rows_.decode(stored, buffer, filled * lanes);
    const float* values = dtype == DType::f32 ? reinterpret_cast<const float*>(stored) : buffer;
    for (std::int64_t lane = 0; lane < lanes; ++lane) starts[lane] = values + lane * lanes;
    for (std::int64_t left = 0; left < filled; left += width) {
      float* out = panels + left * rows.count + done * width;
      for (std::int64_t at = 0; at < width; at += lanes) {
        kernels_->transpose(starts.data(), (left + at) * lanes, lanes, out + at, width);
      }
    }
  }
  return done;
}

void StoredFactor::read_stored(Interval rows, Interval columns, float* buffer, const float** starts) const {
  if (picks_ == nullptr) {
    source_.read(base_, {first_row_ + rows.first, rows.count}, columns, buffer, starts);
    return;
  }
  for (std::int64_t i = 0; i < rows.count; ++i, buffer += pitch(columns.count)) {
    starts[i] = source_.read(base_, {picks_[rows.first + i], columns.first, columns.count}, buffer);
  }
}

void StoredFactor::transpose(Interval rows, Interval columns, std::int64_t filled, float* buffer, float* out,
                             std::int64_t stride) const {
  const MatmulKernels& kernels = source_.kernels();
  std::array<const float*, kWidestPanel> starts;
  read_stored(rows, columns, buffer, starts.data());
  std::fill(starts.begin() + rows.count, starts.end(), starts[rows.count - 1]);
  for (std::int64_t row = 0; row < filled; row += kernels.lanes) {
    kernels.transpose(&starts[row], 0, columns.count, out + row, stride);
  }
}

void StoredFactor::read_rows(Interval rows, Interval columns, float* buffer, const float** starts) const {
  if (!transposed_) {
    read_stored(rows, columns, buffer, starts);
    return;
  }
  const std::int64_t stride = pitch(columns.count);
  for (std::int64_t done = 0; done < columns.count; done += kWidestPanel) {
    const std::int64_t some = std::min(kWidestPanel, columns.count - done);
    transpose({columns.first + done, some}, rows, some, buffer + rows.count * stride, buffer + done, stride);
  }
  for (std::int64_t row = 0; row < rows.count; ++row) starts[row] = buffer + row * stride;
}

void StoredFactor::pack_panels(Interval rows, Interval columns, float* buffer, float* panels) const {
  const MatmulKernels& kernels = source_.kernels();
  const std::int64_t width = kernels.panel_width;
  if (transposed_) {
    for (std::int64_t done = 0; done < columns.count; done += width) {
      const Interval some{columns.first + done, std::min(width, columns.count - done)};
      transpose(some, rows, width, buffer, panels + done * rows.count, width);
    }
    return;
  }
  std::array<const float*, kDealtRows> starts;
  const Interval stored{first_row_ + rows.first, rows.count};
  std::int64_t done = picks_ == nullptr ? source_.turn_panels(base_, stored, columns, buffer, panels) : 0;
  for (; done < rows.count; done += kDealtRows) {
    const std::int64_t some = std::min(kDealtRows, rows.count - done);
    read_stored({rows.first + done, some}, columns, buffer, starts.data());
    kernels.deal(starts.data(), some, columns.count, panels + done * width, rows.count * width);
  }
}

Matrices::Matrices(const Context& context, const Layout& layout)
    : transposed_(is_stored_by_column(layout)),
      stored_rows_(layout.shape[transposed_ ? -1 : -2]),
      source_(context, transposed_ ? transposed(layout) : layout) {}

}  // namespace treadle::cpu_backend
