// Int8 with a scale per row is no type of its own: it is the ops on i8, times the scales.

#include <algorithm>
#include <cmath>

#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/index.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

void require_matching(std::string_view op, const RowScaled& weight) {
  const Layout& codes = weight.codes.data().layout;
  const Layout& scales = weight.scales.data().layout;
  ops::require_dtype(op, "the codes' type", codes, DType::i8);
  ops::require_rank(op, "the codes", codes, 2);
  ops::require_dtype(op, "the scales' type", scales, DType::f32);
  ops::require_shape(op, "the scales' shape", scales, {codes.shape[0]});
}

Tensor scale_column(const RowScaled& weight) { return reshape(weight.scales, {weight.scales.size(0), 1}); }

}  // namespace

RowScaled quantize_rows(const Tensor& weight) {
  ops::require_float("quantize_rows", "the weight", weight.data().layout);
  ops::require_rank("quantize_rows", "the weight", weight.data().layout, 2);
  const Tensor source = weight.is_packed() ? contiguous(weight) : weight;
  std::vector<float> scales;
  std::vector<std::int8_t> codes;
  codes.reserve(source.count());
  for (std::int64_t row = 0; row < source.size(0); ++row) {
    const std::vector<float> values = to_floats(slice(source, 0, row, row + 1));
    double largest = 0;
    for (const float value : values) {
      if (!std::isfinite(value)) fail<ValueError>("quantize_rows: row {} holds {}", row, value);
      largest = std::max<double>(largest, std::abs(value));
    }
    scales.push_back(static_cast<float>(largest / 127));
    const double inverse = largest > 0 ? 127 / largest : 0;
    for (const float value : values) codes.push_back(static_cast<std::int8_t>(std::lround(value * inverse)));
  }
  return {from_bytes(std::as_bytes(std::span(codes)), source.shape(), DType::i8, source.device()),
          from_values(scales, {source.size(0)}, source.device())};
}

Tensor dequantize(const RowScaled& weight) {
  require_matching("dequantize", weight);
  return cast(weight.codes, DType::f32) * scale_column(weight);
}

Tensor linear(const Tensor& x, const RowScaled& weight) {
  require_matching("linear", weight);
  ops::require_float("linear", "the input", x.data().layout);
  return cast(linear(cast(x, DType::f32), weight.codes) * weight.scales, x.dtype());
}

Tensor take_rows(const RowScaled& table, const Tensor& indices) {
  require_matching("take_rows", table);
  return take_rows(table.codes, indices) * take_rows(scale_column(table), indices);
}

}  // namespace treadle
