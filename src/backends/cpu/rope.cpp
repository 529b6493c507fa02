#include "backends/cpu/rope.h"

#include <cmath>

namespace treadle::cpu_backend {

Rotator::Rotator(const Context& context, const ops::Rope& op, const Layout& x, const Layout& table)
    : kernels_(context.isa->position),
      op_(op),
      x_(context, x),
      table_(context, table),
      heads_per_turn_(ops::Rope::heads_per_turn(x.shape, table.shape)) {}

Turn Rotator::turn_of(const std::byte* table, std::int64_t row, float* buffer) const {
  const std::int64_t pairs = table_.width();
  const std::int64_t first = row / heads_per_turn_ * 2;
  return {table_.read(table, {first, 0, pairs}, buffer), table_.read(table, {first + 1, 0, pairs}, buffer + pairs),
          pairs, op_.pairing, op_.reversed ? -1.0F : 1.0F};
}

void Rotator::rotate(const Turn& turn, const std::byte* x, std::int64_t row, float* out) const {
  const float* head = x_.read(x, {row, 0, x_.width()}, out);
  kernels_->rotate(turn, head, out, 1);
  if (head != out) std::copy(head + 2 * turn.pairs, head + x_.width(), out + 2 * turn.pairs);
}

namespace {

class RopeTable final : public CpuKernel {
 public:
  RopeTable(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        op_(*spec.op.as<ops::RopeTable>()),
        positions_(context, spec.inputs[0]),
        output_(spec.outputs[0]),
        per_token_(op_.positions_per_token(spec.inputs[0].shape)),
        token_positions_(scratch().add<double>(per_token_, context.threads)) {}

  void launch(const Launch& launch) const override {
    constexpr std::int64_t kCostOfPair = 32;
    const std::int64_t pairs = std::ssize(op_.frequencies);
    for_each_row(context(), live_rows(launch, output_) / 2, pairs * kCostOfPair, [&](std::int64_t token, int thread) {
      double* positions = token_positions_.in(launch, thread);
      for (std::int64_t axis = 0; axis < per_token_; ++axis) {
        positions[axis] = position(launch.inputs[0].host(), token * per_token_ + axis);
      }
      float* table = reinterpret_cast<float*>(launch.outputs[0].host()) + token * 2 * pairs;
      for (std::int64_t pair = 0; pair < pairs; ++pair) {
        // In f32, the angle at a position of 100,000 would be off by a hundredth of a radian.
        const double angle = positions[op_.axes[pair]] * op_.frequencies[pair];
        table[pair] = static_cast<float>(op_.magnitude * std::cos(angle));
        table[pairs + pair] = static_cast<float>(op_.magnitude * std::sin(angle));
      }
    });
  }

 private:
  double position(const std::byte* base, std::int64_t index) const {
    if (is_integer(positions_.layout().dtype)) return static_cast<double>(index_at(positions_.layout(), base, index));
    float buffer = 0;
    return *positions_.read(base, {index / positions_.width(), index % positions_.width(), 1}, &buffer);
  }

  ops::RopeTable op_;
  Rows positions_;
  Layout output_;
  std::int64_t per_token_;
  ScratchPlan::Part<double> token_positions_;
};

bool is_dense_f32(const Layout& layout) { return layout.dtype == DType::f32 && is_dense(layout); }

class Rope final : public CpuKernel {
 public:
  Rope(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        rotator_(context, *spec.op.as<ops::Rope>(), spec.inputs[0], spec.inputs[1]),
        output_(context, spec.outputs[0]),
        is_plain_(is_dense_f32(spec.inputs[0]) && is_dense_f32(spec.outputs[0]) &&
                  rotator_.table_floats() == output_.width()),
        heads_(scratch().add<float>(output_.width(), context.threads)),
        tables_(scratch().add<float>(rotator_.table_floats(), context.threads)) {}

  void launch(const Launch& launch) const override {
    constexpr std::int64_t kTaskElements = 16 << 10;
    const std::int64_t rows = live_rows(launch, output_.layout());
    // Memory is read fastest in long runs.
    const std::int64_t task_rows =
        std::max(ceil_divide(kTaskElements, output_.width()), rows / (16 * context().threads));
    context().for_each_in_shares(ceil_divide(rows, task_rows), context().threads, [&](std::int64_t task, int thread) {
      rotate(launch, task * task_rows, std::min(rows, (task + 1) * task_rows), thread);
    });
  }

 private:
  void rotate(const Launch& launch, std::int64_t row, std::int64_t stop, int thread) const {
    while (row < stop) {
      const Turn turn = rotator_.turn_of(launch.inputs[1].host(), row, tables_.in(launch, thread));
      const std::int64_t next = std::min(stop, round_up(row + 1, rotator_.heads_per_turn()));
      if (is_plain_) {
        const std::int64_t first = row * output_.width();
        context().isa->position->rotate(turn, reinterpret_cast<const float*>(launch.inputs[0].host()) + first,
                                        reinterpret_cast<float*>(launch.outputs[0].host()) + first, next - row);
        row = next;
      }
      for (; row < next; ++row) {
        const Span span{row, 0, output_.width()};
        float* result = output_.target(launch.outputs[0].host(), span, heads_.in(launch, thread));
        rotator_.rotate(turn, launch.inputs[0].host(), row, result);
        output_.write(launch.outputs[0].host(), span, result);
      }
    }
  }

  Rotator rotator_;
  Rows output_;
  /// Whether all the heads of a token can be turned in one call, where they lie.
  bool is_plain_;
  ScratchPlan::Part<float> heads_;
  ScratchPlan::Part<float> tables_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_rope_table(const Context& context, const NodeSpec& spec) {
  return std::make_unique<RopeTable>(context, spec);
}

std::unique_ptr<Kernel> prepare_rope(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Rope>(context, spec);
}

}  // namespace treadle::cpu_backend
