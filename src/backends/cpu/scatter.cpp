// Writes by index. All the values for one place are handled by one task, in their order.

#include "ops/scatter.h"

#include <compare>
#include <cstring>

#include "backends/cpu/element_bytes.h"
#include "backends/cpu/indices.h"
#include "backends/cpu/isa/move.h"
#include "ops/indexed.h"
#include "ops/sizes_around.h"

namespace treadle::cpu_backend {
namespace {

/// Sorts the rows by where they go. Each row of the destination is then written once, and the rest are not touched.
class ScatterRows final : public CpuKernel {
 public:
  ScatterRows(const Context& context, const NodeSpec& spec, const ops::Scatter& op)
      : CpuKernel(context),
        destination_(context, spec.outputs[0]),
        indices_(context, op.caller, spec.outputs[0], op.axis, spec.inputs[1]),
        values_(context, spec.inputs[2]),
        adds_(op.adds),
        moves_(scratch().add<Move>(row_count(spec.inputs[2]))) {}

  void launch(const Launch& launch) const override {
    const std::byte* indices = launch.inputs[1].host();
    const std::int64_t rows = indices_.checked(context(), launch, indices).count();
    Move* moves = moves_.in(launch);
    for (std::int64_t row = 0; row < rows; ++row) moves[row] = {indices_.source_row(indices, row), row};
    if (!std::is_sorted(moves, moves + rows)) std::sort(moves, moves + rows);

    for_each_piece(context(), rows, values_.width(), kPiece, [&](Span span) {
      const Move* first = moves + span.row;
      if (span.row > 0 && first[-1].to == first->to) return;
      const Move* stop = std::find_if(first, first + rows - span.row, [&](Move move) { return move.to != first->to; });
      write({first, stop}, span, launch.inputs[2].host(), launch.outputs[0].host());
    });
  }

 private:
  struct Move {
    std::int64_t to;
    std::int64_t from;

    auto operator<=>(const Move&) const = default;
  };

  /// Writes some columns of the rows that go to one place.
  void write(std::span<const Move> moves, Span columns, const std::byte* values, std::byte* destination) const {
    const auto row = [&](std::int64_t number) { return Span{number, columns.first, columns.count}; };
    const Span place = row(moves.front().to);
    if (!adds_) {
      BytePiece buffer;
      return destination_.write_stored(destination, place,
                                       values_.read_stored(values, row(moves.back().from), buffer.data()));
    }
    FloatPiece sum_buffer;
    FloatPiece term_buffer;
    float* sums = destination_.target(destination, place, sum_buffer.data());
    destination_.read(destination, place, sums);
    for (const Move& move : moves) {
      context().isa->move->add(sums, values_.read(values, row(move.from), term_buffer.data()), sums, place.count);
    }
    destination_.write(destination, place, sums);
  }

  Rows destination_;
  Indices indices_;
  Rows values_;
  bool adds_;
  ScratchPlan::Part<Move> moves_;
};

template <int kBytes>
void put(const std::byte* values, const std::int64_t* offsets, std::byte* destination, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(destination + offsets[i], values + i * kBytes, kBytes);
}

/// Threads divide the other axes, and each walks the whole of the indexed one.
class ScatterElements final : public CpuKernel {
 public:
  ScatterElements(const Context& context, const NodeSpec& spec, const ops::Scatter& op)
      : CpuKernel(context),
        indices_(context, op.caller, spec.outputs[0], op.axis, spec.inputs[1]),
        values_(context, spec.inputs[2]),
        op_(op) {}

  void launch(const Launch& launch) const override {
    const Shape shape = indices_.checked(context(), launch, launch.inputs[1].host());
    if (shape.count() == 0) return;
    const std::int64_t width = shape[-1];
    const std::int64_t outer = ops::count_of_axes(shape, 0, op_.axis);
    if (op_.axis == shape.rank() - 1) {
      return for_each_row(context(), outer, width, [&](std::int64_t row, int /*thread*/) {
        for (std::int64_t first = 0; first < width; first += kPiece) {
          write(launch, {row, first, std::min(kPiece, width - first)});
        }
      });
    }
    const std::int64_t size = shape[op_.axis];
    const std::int64_t inner = indices_.inner_rows();
    const std::int64_t across = ceil_divide(width, kPiece);
    for_each_row(
        context(), outer * inner * across, size * std::min(kPiece, width), [&](std::int64_t task, int /*thread*/) {
          const std::int64_t line = task / across;
          const std::int64_t first = task % across * kPiece;
          for (std::int64_t turn = 0; turn < size; ++turn) {
            write(launch,
                  {(line / inner * size + turn) * inner + line % inner, first, std::min(kPiece, width - first)});
          }
        });
  }

 private:
  void write(const Launch& launch, Span span) const {
    std::byte* destination = launch.outputs[0].host();
    OffsetPiece offsets;
    indices_.locate(launch.inputs[1].host(), span, offsets);
    if (op_.adds) {
      FloatPiece buffer;
      const float* terms = values_.read(launch.inputs[2].host(), span, buffer.data());
      for (std::int64_t i = 0; i < span.count; ++i) *reinterpret_cast<float*>(destination + offsets[i]) += terms[i];
      return;
    }
    BytePiece buffer;
    const std::byte* values = values_.read_stored(launch.inputs[2].host(), span, buffer.data());
    for_element_bytes(values_.bytes(1), put<1>, put<2>, put<4>, put<8>)(values, offsets.data(), destination,
                                                                        span.count);
  }

  Indices indices_;
  Rows values_;
  ops::Scatter op_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_scatter(const Context& context, const NodeSpec& spec) {
  const ops::Scatter& op = *spec.op.as<ops::Scatter>();
  if (ops::picks_whole_rows(spec.inputs[1].shape, op.axis)) return std::make_unique<ScatterRows>(context, spec, op);
  return std::make_unique<ScatterElements>(context, spec, op);
}

}  // namespace treadle::cpu_backend
