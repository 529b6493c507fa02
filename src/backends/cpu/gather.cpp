// Lookups by index.

#include "ops/gather.h"

#include <cstring>
#include <optional>

#include "backends/cpu/element_bytes.h"
#include "backends/cpu/indices.h"
#include "backends/cpu/panels.h"
#include "ops/checks.h"
#include "ops/indexed.h"

namespace treadle::cpu_backend {
namespace {

class TakeRows final : public CpuKernel {
 public:
  TakeRows(const Context& context, const NodeSpec& spec)
      : CpuKernel(context), table_(context, spec.inputs[0]), indices_(spec.inputs[1]), output_(spec.outputs[0]) {
    if (spec.inputs[0].packed) panels_.emplace(*context.isa, spec.inputs[0].dtype, spec.inputs[0].shape);
  }

  void launch(const Launch& launch) const override {
    const std::int64_t rows = live_rows(launch, output_);
    const std::int64_t size = table_.layout().shape[-2];
    const bool is_batch = table_.layout().shape.rank() > 2;
    const auto index = [&](std::int64_t row) { return index_at(indices_, launch.inputs[1].host(), row); };
    for (std::int64_t row = 0; row < rows; ++row) ops::require_index("take_rows", "index", index(row), size);

    const std::byte* table = launch.inputs[0].host();
    auto* output = reinterpret_cast<float*>(launch.outputs[0].host());
    for_each_piece(context(), rows, table_.width(), kPiece, [&](Span span) {
      const std::int64_t batch = is_batch ? span.row / indices_.shape[-1] : 0;
      const Span wanted{batch * size + index(span.row), span.first, span.count};
      BytePiece buffer;
      if (panels_) panels_->read_row(table, wanted, buffer.data());
      const std::byte* stored = panels_ ? buffer.data() : table_.read_stored(table, wanted, buffer.data());
      table_.decode(stored, output + span.row * table_.width() + span.first, span.count);
    });
  }

 private:
  Rows table_;
  std::optional<Panels> panels_;
  Layout indices_;
  Layout output_;
};

template <int kBytes>
void pick(const std::byte* source, const std::int64_t* offsets, std::byte* picked, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(picked + i * kBytes, source + offsets[i], kBytes);
}

class Gather final : public CpuKernel {
 public:
  Gather(const Context& context, const NodeSpec& spec, const ops::Gather& op)
      : CpuKernel(context),
        source_(context, spec.inputs[0]),
        indices_(context, op.caller, spec.inputs[0], op.axis, spec.inputs[1]),
        output_(context, spec.outputs[0]),
        whole_rows_(ops::picks_whole_rows(spec.inputs[1].shape, op.axis)) {}

  void launch(const Launch& launch) const override {
    const std::byte* source = launch.inputs[0].host();
    const std::byte* indices = launch.inputs[1].host();
    std::byte* output = launch.outputs[0].host();
    indices_.checked(context(), launch, indices);
    for_each_live_piece(context(), launch, output_, [&](Span span) {
      if (whole_rows_) {
        BytePiece buffer;
        const Span wanted{indices_.source_row(indices, span.row), span.first, span.count};
        return output_.write_stored(output, span, source_.read_stored(source, wanted, buffer.data()));
      }
      OffsetPiece offsets;
      indices_.locate(indices, span, offsets);
      std::byte* picked = output + output_.bytes(span.row * output_.width() + span.first);
      for_element_bytes(output_.bytes(1), pick<1>, pick<2>, pick<4>, pick<8>)(source, offsets.data(), picked,
                                                                              span.count);
    });
  }

 private:
  Rows source_;
  Indices indices_;
  Rows output_;
  bool whole_rows_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_take_rows(const Context& context, const NodeSpec& spec) {
  return std::make_unique<TakeRows>(context, spec);
}

std::unique_ptr<Kernel> prepare_gather(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Gather>(context, spec, *spec.op.as<ops::Gather>());
}

}  // namespace treadle::cpu_backend
