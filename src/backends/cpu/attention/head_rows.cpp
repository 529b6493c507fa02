#include "backends/cpu/attention/head_rows.h"

#include "ops/checks.h"

namespace treadle::cpu_backend::tiled {

HeadRows::HeadRows(const Context& context, const Layout& layout, Axes axes)
    : kernels_(context.isa->attention),
      row_(context, {layout.dtype, {layout.shape[-1]}, {layout.strides[-1]}}),
      outer_{layout.dtype, ops::outer_axes(layout.shape, 2), ops::outer_axes(layout.strides, 2)},
      token_step_(row_.bytes(layout.strides[axes == Axes::tokens_first ? -3 : -2])),
      head_step_(row_.bytes(layout.strides[axes == Axes::tokens_first ? -2 : -3])) {}

std::int64_t HeadRows::offset(std::int64_t batch, std::int64_t token, std::int64_t head) const {
  return (batch == 0 ? 0 : row_offset(outer_, batch)) + token * token_step_ + head * head_step_;
}

void HeadRows::read(const std::byte* base, const HeadRun& run, std::int64_t first, std::int64_t columns,
                    AttentionTile out) const {
  if (columns == 0) return;
  const DType dtype = row_.layout().dtype;
  const bool is_plain = is_float(dtype) && column_stride(row_.layout()) == 1;
  // The rows of each head are evenly spaced.
  for (std::int64_t start = 0; start < std::min(run.group, run.count); ++start) {
    const std::byte* source = base + offset(run, start);
    if (is_plain) {
      kernels_->load_rows(dtype, source + row_.bytes(first), token_step_, ceil_divide(run.count - start, run.group),
                          columns, {from_row(out, start).data, out.stride * run.group});
      continue;
    }
    for (std::int64_t row = start; row < run.count; row += run.group, source += token_step_) {
      float* values = from_row(out, row).data;
      row_.read(source, {0, first, columns}, values);
      std::fill(values + columns, values + round_up(columns, kAttentionPadding), 0.0F);
    }
  }
}

void HeadRows::write(std::byte* base, const HeadRun& run, std::int64_t first, std::int64_t columns,
                     AttentionTile in) const {
  if (columns == 0) return;
  const bool is_plain = row_.layout().dtype == DType::f32 && column_stride(row_.layout()) == 1;
  for (std::int64_t start = 0; start < std::min(run.group, run.count); ++start) {
    std::byte* destination = base + offset(run, start);
    for (std::int64_t row = start; row < run.count; row += run.group, destination += token_step_) {
      const float* values = from_row(in, row).data;
      if (is_plain) {
        std::memcpy(destination + first * sizeof(float), values, columns * sizeof(float));
      } else {
        row_.write(destination, {0, first, columns}, values);
      }
    }
  }
}

}  // namespace treadle::cpu_backend::tiled
