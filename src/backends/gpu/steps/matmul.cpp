#include "backends/gpu/steps/matmul.h"

#include <algorithm>

#include "backends/gpu/packing.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/decode.h"
#include "backends/gpu/views.h"
#include "ops/checks.h"
#include "ops/matmul.h"

namespace treadle::gpu {
namespace {

constexpr std::int64_t kGroupsForEachUnit = 4;
/// A shorter part would not repay writing it and reading it back.
constexpr std::int64_t kLeastPartDepth = 128;
/// A smaller product does not repay starting the BLAS.
constexpr int kLeastBlasSide = 64;

MatmulFactor factor_of(const Layout& layout, int outer_axis, int depth_axis) {
  const Layout matrices{layout.dtype, ops::outer_axes(layout.shape, 2), ops::outer_axes(layout.strides, 2)};
  return {elements_of(matrices), layout.strides[outer_axis], layout.strides[depth_axis]};
}

MatmulCall call_for(const Target& target, const Layout& left, const Layout& right) {
  const std::int64_t products = ops::outer_axes(left.shape, 2).count();
  return {.tiling = tiling_for(target, products, left.shape[-2], right.shape[-1], left.shape[-1]),
          .left = factor_of(left, -2, -1),
          .right = factor_of(right, -1, -2)};
}

void write_matmul(Recipe& recipe, const NodeSpec& spec) {
  const Layout& weight = spec.inputs[1];
  const bool is_decoded = is_quantized(weight.dtype);
  const Layout right = is_decoded ? dense_layout(DType::f32, weight.shape) : unpacked(weight);
  const Operand elements = is_decoded ? recipe.scratch(extent_bytes(right)) : input(1);
  if (is_decoded) write_decode(recipe, weight, input(1), elements);

  if (recipe.target().blas && !spec.has_live_rows) {
    const std::optional<Gemm> gemm = gemm_of(spec.inputs[0], right, spec.outputs[0]);
    if (gemm && std::min({gemm->rows, gemm->columns, gemm->depth}) >= kLeastBlasSide) {
      recipe.multiply(*gemm, input(0), elements, output(0));
      return;
    }
  }
  MatrixProduct(recipe, spec.inputs[0], right, spec.outputs[0]).write(recipe, input(0), elements, output(0));
}

}  // namespace

ProductTiling tiling_for(const Target& target, std::int64_t products, std::int64_t rows, std::int64_t columns,
                         std::int64_t depth) {
  const ProductTiling whole{rows, columns, depth, 1, depth};
  const std::int64_t parts =
      std::min(kGroupsForEachUnit * target.compute_units / groups_for(whole, products), depth / kLeastPartDepth);
  if (parts <= 1) return whole;
  const std::int64_t depth_each = round_up(ceil_divide(depth, parts), kProductTileDepth);
  return {rows, columns, depth, ceil_divide(depth, depth_each), depth_each};
}

std::int64_t groups_for(const ProductTiling& tiling, std::int64_t products) {
  return products * tiling.parts * ceil_divide(tiling.rows, kProductTileSide) *
         ceil_divide(tiling.columns, kProductTileSide);
}

PartialSums::PartialSums(Recipe& recipe, const Layout& result, std::int64_t parts)
    : call_{result.shape.count(), parts, static_cast<i32>(result.dtype)} {
  if (parts > 1) scratch_ = recipe.scratch(parts * extent_bytes(dense_layout(DType::f32, result.shape)));
}

void PartialSums::write_total(Recipe& recipe, Operand result) const {
  if (call_.parts == 1) return;
  recipe.launch({"sum_of_parts.cl"}, "sum_of_parts", groups_for(call_.count), {scratch_, result}, call_);
}

MatrixProduct::MatrixProduct(Recipe& recipe, const Layout& left, const Layout& right, const Layout& result)
    : call_(call_for(recipe.target(), left, right)), sums_(recipe, result, call_.tiling.parts) {
  call_.dtype = static_cast<i32>(sums_.dtype());
}

void MatrixProduct::write(Recipe& recipe, Operand left, Operand right, Operand result) const {
  recipe.launch({"matmul.cl"}, "matmul", groups_for(call_.tiling, call_.left.matrices.rows),
                {left, right, sums_.destination(result)}, call_);
  sums_.write_total(recipe, result);
}

Steps matmul_steps() { return {{ops::Matmul::kName, write_matmul}}; }

}  // namespace treadle::gpu
