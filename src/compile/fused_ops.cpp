#include "compile/fused_ops.h"

#include "ops/paged_attention.h"

namespace treadle::ops {

Signature AffineNorm::infer(Layouts inputs) const { return norm.infer(inputs.first(1)); }

Signature FusedLinear::infer(Layouts inputs) const {
  Signature signature;
  Shape shape = inputs[0].shape;
  if (shape.rank() > 1) signature.row_wise = {0};
  for (const Product& product : products) {
    shape[-1] = inputs[product.weight].shape[0];
    signature.results.push_back(Result::fresh(DType::f32, shape));
    signature.packable.push_back(product.weight);
    if (product.up != kAbsent) signature.packable.push_back(product.up);
    if (product.residual != kAbsent && shape.rank() > 1) signature.row_wise.push_back(product.residual);
  }
  return signature;
}

Signature RopeWriteCache::infer(Layouts inputs) const {
  static_assert(kTable == WriteCache::kValues + 1);
  Signature signature = WriteCache{}.infer(inputs.first(kTable));
  signature.row_wise.push_back(kTable);
  return signature;
}

}  // namespace treadle::ops
