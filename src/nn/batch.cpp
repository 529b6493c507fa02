#include "nn/batch.h"

#include "core/tensor_data.h"
#include "ops/sizes_around.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle {

Tensor Batch::moved_beside(const Tensor& rows, const Tensor& value) {
  if (!value || &value.device() == &rows.device()) return value;
  const Tensor moved = to(value, rows.device());
  // Each device has its own copy of the count.
  return value.data().live_rows ? with_live_rows(moved, rows.data().live_rows) : moved;
}

Tensor Batch::flat_rows(const Tensor& x) {
  return x.rank() == 2 ? x : reshape(x, {x.size(0), ops::count_of_axes(x.shape(), 1, x.rank())});
}

}  // namespace treadle
