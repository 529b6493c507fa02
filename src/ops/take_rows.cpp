#include "ops/take_rows.h"

#include "core/apply.h"
#include "ops/checks.h"
#include "treadle/ops/index.h"

namespace treadle {
namespace ops {

Signature TakeRows::infer(Layouts inputs) const {
  const Layout& table = inputs[0];
  const Layout& indices = inputs[1];
  require_rank(kName, "the table", table, 2);
  require_indices(kName, "the indices", indices);
  Shape shape = indices.shape;
  shape.push_back(table.shape[1]);
  return {.results = {Result::fresh(DType::f32, shape)}, .row_wise = {1}, .packable = {0}};
}

void TakeRows::reference(HostViews inputs, HostViews outputs) const {
  const HostView& table = inputs[0];
  std::int64_t row = 0;
  for (const double value : inputs[1].read_all()) {
    if (value < 0 || value >= static_cast<double>(table.rows())) {
      fail<IndexError>("take_rows: index {} is outside [0, {})", value, table.rows());
    }
    outputs[0].write(row++, table.read(static_cast<std::int64_t>(value)));
  }
}

}  // namespace ops

Tensor take_rows(const Tensor& table, const Tensor& indices) { return apply(ops::TakeRows{}, {table, indices}); }

}  // namespace treadle
