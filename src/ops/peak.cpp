#include "ops/peak.h"

#include "base/fail.h"

namespace treadle::ops {

Signature Peak::infer(Layouts inputs) const {
  if (!is_dense(inputs[0])) fail<ShapeError>("peak: {} is not contiguous", to_string(inputs[0]));
  if (amount < 1 || streams < 1) fail<ValueError>("peak: the amount and the streams must be 1 or more");
  return {{Result::fresh(DType::f32, {})}};
}

}  // namespace treadle::ops
