#include "ops/cumsum.h"

#include "backends/cpu/folds.h"
#include "backends/cpu/row_values.h"

namespace treadle::cpu_backend {
namespace {

/// A row is summed in order, floats in f64, so the sums of terms of one sign are monotonic.
template <class Value, class Total>
class Cumsum final : public CpuKernel {
 public:
  Cumsum(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        reversed_(spec.op.as<ops::Cumsum>()->reversed),
        input_(context, spec.inputs[0]),
        output_(context, spec.outputs[0]) {}

  void launch(const Launch& launch) const override {
    const std::int64_t width = input_.width();
    const std::int64_t pieces = ceil_divide(width, kPiece);
    for_each_row(context(), live_rows(launch, input_.layout()), width, [&](std::int64_t row, int /*thread*/) {
      std::array<Value, kPiece> sums;
      Total total = 0;
      for (std::int64_t piece = 0; piece < pieces; ++piece) {
        const std::int64_t first = (reversed_ ? pieces - 1 - piece : piece) * kPiece;
        const Span span{row, first, std::min(kPiece, width - first)};
        total = scan(total, read_values(input_, launch.inputs[0].host(), span, sums.data()), sums.data(), span.count);
        write_values(output_, launch.outputs[0].host(), span, sums.data());
      }
    });
  }

 private:
  Total scan(Total total, const Value* x, Value* sums, std::int64_t count) const {
    const std::int64_t step = reversed_ ? -1 : 1;
    for (std::int64_t at = reversed_ ? count - 1 : 0; count > 0; --count, at += step) {
      total = plus(total, x[at]);
      sums[at] = static_cast<Value>(total);
    }
    return total;
  }

  bool reversed_;
  Rows input_;
  Rows output_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_cumsum(const Context& context, const NodeSpec& spec) {
  if (is_integer(spec.inputs[0].dtype)) return std::make_unique<Cumsum<std::int64_t, std::int64_t>>(context, spec);
  return std::make_unique<Cumsum<float, double>>(context, spec);
}

}  // namespace treadle::cpu_backend
