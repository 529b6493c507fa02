#include "backends/cpu/elementwise_kernel.h"

#include <utility>
#include <vector>

#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

/// An operand, and how it gets to and from the form that the loop works on.
class Operand {
 public:
  Operand(const Context& context, const Layout& layout, NarrowFloats narrow_floats)
      : rows_(context, layout),
        kernels_(context.isa->elementwise),
        stride_(column_stride(layout)),
        as_floats_(is_float(layout.dtype) && layout.dtype != DType::f32 && narrow_floats == NarrowFloats::widened) {}

  const Rows& rows() const { return rows_; }

  const std::byte* read(const std::byte* base, Span span, std::byte* buffer) const {
    if (stride_ != 0) return read_each(base, span, buffer);
    const std::byte* element = read_each(base, {span.row, 0, 1}, buffer);
    kernels_->repeat(as_floats_ ? 4 : rows_.bytes(1), element, buffer, span.count);
    return buffer;
  }

  /// Where to compute the piece that write() is then given.
  std::byte* target(std::byte* base, Span span, std::byte* buffer) const {
    return is_direct() ? base + (rows_.read_stored(base, span, nullptr) - base) : buffer;
  }

  void write(std::byte* base, Span span, const std::byte* piece) const {
    if (as_floats_) {
      rows_.write(base, span, reinterpret_cast<const float*>(piece));
    } else if (!is_direct()) {
      rows_.write_stored(base, span, piece);
    }
  }

 private:
  bool is_direct() const { return stride_ == 1 && !as_floats_; }

  const std::byte* read_each(const std::byte* base, Span span, std::byte* buffer) const {
    if (!as_floats_) return rows_.read_stored(base, span, buffer);
    return reinterpret_cast<const std::byte*>(rows_.read(base, span, reinterpret_cast<float*>(buffer)));
  }

  Rows rows_;
  const ElementwiseKernels* kernels_;
  std::int64_t stride_;
  bool as_floats_;
};

class Elementwise final : public CpuKernel {
 public:
  Elementwise(const Context& context, const NodeSpec& spec, std::function<void(const Pieces&)> loop,
              NarrowFloats narrow_floats)
      : CpuKernel(context), loop_(std::move(loop)) {
    std::vector<Layout> layouts = spec.inputs;
    layouts.insert(layouts.end(), spec.outputs.begin(), spec.outputs.end());
    merge_last_axes(layouts, spec.has_live_rows);
    for (const Layout& layout : layouts) {
      (inputs_.size() < spec.inputs.size() ? inputs_ : outputs_).emplace_back(context, layout, narrow_floats);
    }
  }

  void launch(const Launch& launch) const override {
    for_each_live_piece(context(), launch, outputs_[0].rows(), [&](Span span) {
      alignas(64) std::array<BytePiece, 5> buffers;
      auto buffer = buffers.begin();
      Pieces pieces{.count = span.count};
      for (std::size_t i = 0; i < inputs_.size(); ++i, ++buffer) {
        pieces.inputs[i] = inputs_[i].read(launch.inputs[i].host(), span, buffer->data());
      }
      for (std::size_t i = 0; i < outputs_.size(); ++i, ++buffer) {
        pieces.outputs[i] = outputs_[i].target(launch.outputs[i].host(), span, buffer->data());
      }
      loop_(pieces);
      for (std::size_t i = 0; i < outputs_.size(); ++i) {
        outputs_[i].write(launch.outputs[i].host(), span, pieces.outputs[i]);
      }
    });
  }

 private:
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::function<void(const Pieces&)> loop_;
};

}  // namespace

std::unique_ptr<Kernel> elementwise_kernel(const Context& context, const NodeSpec& spec,
                                           std::function<void(const Pieces&)> loop, NarrowFloats narrow_floats) {
  return std::make_unique<Elementwise>(context, spec, std::move(loop), narrow_floats);
}

}  // namespace treadle::cpu_backend
