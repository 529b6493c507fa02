#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {

/// A whole row of an operand as contiguous f32, through scratch if it is stored otherwise.
class WholeRows {
 public:
  WholeRows(const Context& context, const Layout& layout, ScratchPlan& scratch)
      : rows_(context, layout),
        buffer_(scratch.add<float>(layout.dtype == DType::f32 && column_stride(layout) == 1 ? 0 : rows_.width(),
                                   context.threads)) {}

  const Layout& layout() const { return rows_.layout(); }
  std::int64_t width() const { return rows_.width(); }

  const float* read(const Launch& launch, int input, std::int64_t row, int thread) const {
    return rows_.read(launch.inputs[input].host(), {row, 0, width()}, buffer_.in(launch, thread));
  }

  /// Has compute(float* out) fill a row of the first output.
  template <class Compute>
  void write(const Launch& launch, std::int64_t row, int thread, const Compute& compute) const {
    float* values = rows_.target(launch.outputs[0].host(), {row, 0, width()}, buffer_.in(launch, thread));
    compute(values);
    rows_.write(launch.outputs[0].host(), {row, 0, width()}, values);
  }

 private:
  Rows rows_;
  ScratchPlan::Part<float> buffer_;
};

/// Computes each row of the output from that row of the first `kInputs` inputs, which have its shape, by
/// function(launch, the inputs' rows, out, width).
template <std::size_t kInputs, class Function>
class RowMap final : public CpuKernel {
 public:
  RowMap(const Context& context, const NodeSpec& spec, Function function)
      : CpuKernel(context), function_(std::move(function)), output_(context, spec.outputs[0], scratch()) {
    for (std::size_t i = 0; i < kInputs; ++i) inputs_.emplace_back(context, spec.inputs[i], scratch());
  }

  void launch(const Launch& launch) const override {
    const std::int64_t width = output_.width();
    for_each_row(context(), live_rows(launch, output_.layout()), width, [&](std::int64_t row, int thread) {
      std::array<const float*, kInputs> rows;
      for (std::size_t i = 0; i < kInputs; ++i) rows[i] = inputs_[i].read(launch, i, row, thread);
      output_.write(launch, row, thread, [&](float* out) { function_(launch, rows, out, width); });
    });
  }

 private:
  Function function_;
  WholeRows output_;
  std::vector<WholeRows> inputs_;
};

template <std::size_t kInputs, class Function>
std::unique_ptr<Kernel> map_rows(const Context& context, const NodeSpec& spec, Function function) {
  return std::make_unique<RowMap<kInputs, Function>>(context, spec, std::move(function));
}

}  // namespace treadle::cpu_backend
