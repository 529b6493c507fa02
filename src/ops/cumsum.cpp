#include "ops/cumsum.h"

#include <numeric>

#include "core/apply.h"
#include "ops/lines.h"
#include "treadle/ops/reduce.h"

namespace treadle {
namespace ops {

Signature Cumsum::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  return row_by_row({Result::fresh(is_integer(x.dtype) ? DType::i64 : x.dtype, x.shape)}, x);
}

void Cumsum::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < inputs[0].rows(); ++row) {
    std::vector<double> x = inputs[0].read(row);
    if (reversed) {
      std::partial_sum(x.rbegin(), x.rend(), x.rbegin());
    } else {
      std::partial_sum(x.begin(), x.end(), x.begin());
    }
    outputs[0].write(row, x);
  }
}

Gradients Cumsum::gradient(const GradientCall& call) const { return {apply(Cumsum{!reversed}, {call.gradient()})}; }

}  // namespace ops

Tensor cumsum(const Tensor& x, int axis) {
  return ops::with_axis_restored(apply(ops::Cumsum{false}, {ops::rows_along("cumsum", x, axis)}), axis);
}

}  // namespace treadle
