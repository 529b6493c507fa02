#include "ops/rope.h"

#include <cmath>
#include <utility>

#include "core/apply.h"
#include "ops/checks.h"

namespace treadle {
namespace ops {

Signature RopeTable::infer(Layouts inputs) const {
  require_dtype(kName, "the positions' type", inputs[0], DType::i32);
  Shape shape = inputs[0].shape;
  shape.push_back(2);
  shape.push_back(std::ssize(frequencies));
  return {.results = {Result::fresh(DType::f32, shape)}, .row_wise = {0}};
}

void RopeTable::reference(HostViews inputs, HostViews outputs) const {
  std::int64_t row = 0;
  for (const double position : inputs[0].read_all()) {
    std::vector<double> cosines;
    std::vector<double> sines;
    for (const double frequency : frequencies) {
      cosines.push_back(magnitude * std::cos(position * frequency));
      sines.push_back(magnitude * std::sin(position * frequency));
    }
    outputs[0].write(row++, cosines);
    outputs[0].write(row++, sines);
  }
}

Signature Rope::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  const Layout& table = inputs[1];
  require_float(kName, "the input", x);
  require_least_rank(kName, "the input", x, 2);
  require_dtype(kName, "the table", table, DType::f32);
  require_least_rank(kName, "the table", table, 2);
  if (table.shape[-2] != 2 || 2 * table.shape[-1] > x.shape[-1] ||
      outer_axes(table.shape, 2) != outer_axes(x.shape, 2)) {
    fail<ShapeError>("rope: table {} is not [..., 2, pairs] for input {}, with at most {} pairs",
                     to_string(table.shape), to_string(x.shape), x.shape[-1] / 2);
  }
  Signature signature{{Result::fresh(x.dtype, x.shape)}};
  if (x.shape.rank() > 2) signature.row_wise = {0, 1};
  return signature;
}

void Rope::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t heads = inputs[0].shape()[-2];
  const std::int64_t pairs = inputs[1].width();
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::vector<double> x = inputs[0].read(row);
    const std::vector<double> cosines = inputs[1].read(row / heads * 2);
    const std::vector<double> sines = inputs[1].read(row / heads * 2 + 1);
    std::vector<double> y = x;
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const std::int64_t first = pairing == RopePairing::half ? pair : 2 * pair;
      const std::int64_t second = pairing == RopePairing::half ? pair + pairs : 2 * pair + 1;
      y[first] = x[first] * cosines[pair] - x[second] * sines[pair];
      y[second] = x[first] * sines[pair] + x[second] * cosines[pair];
    }
    outputs[0].write(row, y);
  }
}

}  // namespace ops

std::vector<double> rope_frequencies(std::int64_t rotary_dims, double base) {
  if (rotary_dims < 0 || rotary_dims % 2 != 0) fail<ValueError>("rope: {} channels do not form pairs", rotary_dims);
  if (!std::isfinite(base) || base <= 0) fail<ValueError>("rope: the base is {}, not a positive number", base);
  std::vector<double> frequencies;
  for (std::int64_t channel = 0; channel < rotary_dims; channel += 2) {
    frequencies.push_back(std::pow(base, -static_cast<double>(channel) / static_cast<double>(rotary_dims)));
  }
  return frequencies;
}

Tensor rope_table(const Tensor& positions, std::vector<double> frequencies, float magnitude) {
  return apply(ops::RopeTable{std::move(frequencies), magnitude}, {positions});
}

Tensor rope(const Tensor& x, const Tensor& table, RopePairing pairing) { return apply(ops::Rope{pairing}, {x, table}); }

}  // namespace treadle
