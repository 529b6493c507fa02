#include "ops/create.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/elementwise_rules.h"
#include "treadle/ops/create.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

void require_plain_type(std::string_view op, DType dtype) {
  if (is_quantized(dtype)) fail<TypeError>("{}: {} is a block format; quantize() a float tensor", op, name(dtype));
}

void require_sizes(std::string_view op, const Shape& shape) {
  if (std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; })) return;
  fail<ShapeError>("{}: {} has a negative size", op, to_string(shape));
}

Signature writing(std::string_view op, const Layout& destination) {
  require_plain_type(op, destination.dtype);
  if (!is_dense(destination)) fail<ShapeError>("{}: {} is not contiguous", op, to_string(destination));
  return {.results = {Result::written(0)}};
}

double draw(const Random& random, std::uint64_t index) {
  const bool normal = random.distribution == Distribution::normal;
  const Words words = threefry(random.seed, normal ? index + (std::uint64_t{1} << 63) : index);
  const double u = (words[0] >> 8) * 0x1p-24;
  const double v = (words[1] >> 8) * 0x1p-24;
  return normal ? std::sqrt(-2 * std::log(1 - u)) * std::sin(std::numbers::pi * (v + 0x1p-25 - 0.5)) : u;
}

Tensor random_tensor(std::string_view op, const Random& random, const Shape& shape, Device& device) {
  require_sizes(op, shape);
  return reshape(apply(random, {empty({shape.count()}, DType::f32, device)}), shape);
}

}  // namespace

Signature Fill::infer(Layouts inputs) const { return writing(kName, inputs[0]); }

void Fill::reference(HostViews /*inputs*/, HostViews outputs) const {
  const std::vector<double> values(outputs[0].width(), is_integer(outputs[0].dtype()) ? std::trunc(value) : value);
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) outputs[0].write(row, values);
}

Signature Arange::infer(Layouts inputs) const {
  require_rank(kName, "the destination", inputs[0], 1);
  return writing(kName, inputs[0]);
}

void Arange::reference(HostViews /*inputs*/, HostViews outputs) const {
  std::vector<double> values(outputs[0].width());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  outputs[0].write(0, values);
}

Words threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = static_cast<std::uint32_t>(key);
  const auto high = static_cast<std::uint32_t>(key >> 32);
  const std::array keys{low, high, low ^ high ^ 0x1BD11BDAU};
  Words words{static_cast<std::uint32_t>(counter), static_cast<std::uint32_t>(counter >> 32)};
  for (std::uint32_t step = 0;; ++step) {
    if (step % 4 == 0) {
      words[0] += keys[step / 4 % 3];
      words[1] += keys[(step / 4 + 1) % 3] + step / 4;
    }
    if (step == 20) return words;
    words[0] += words[1];
    words[1] = std::rotl(words[1], kRotations[step % 8]) ^ words[0];
  }
}

Signature Random::infer(Layouts inputs) const {
  require_dtype(kName, "the destination", inputs[0], DType::f32);
  require_rank(kName, "the destination", inputs[0], 1);
  return writing(kName, inputs[0]);
}

void Random::reference(HostViews /*inputs*/, HostViews outputs) const {
  std::vector<double> values(outputs[0].width());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = draw(*this, i);
  outputs[0].write(0, values);
}

}  // namespace ops

Tensor full(const Shape& shape, double value, DType dtype, Device& device) {
  ops::require_plain_type("full", dtype);
  ops::require_sizes("full", shape);
  return apply(ops::Fill{value}, {empty(shape, dtype, device)});
}

Tensor zeros(const Shape& shape, DType dtype, Device& device) { return full(shape, 0, dtype, device); }
Tensor ones(const Shape& shape, DType dtype, Device& device) { return full(shape, 1, dtype, device); }
Tensor full_like(const Tensor& x, double value) { return full(x.shape(), value, x.dtype(), x.device()); }
Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }

Tensor arange(double start, double stop, double step, DType dtype, Device& device) {
  ops::require_plain_type("arange", dtype);
  if (!std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step) || step == 0) {
    fail<ValueError>("arange: cannot count from {} to {} in steps of {}", start, stop, step);
  }
  const double count = std::max(std::ceil((stop - start) / step), 0.0);
  if (count >= 0x1p53) fail<ShapeError>("arange: {} to {} in steps of {} has too many elements", start, stop, step);
  if (is_integer(dtype) && count > 0) {
    const double span = (count - 1) * step;
    for (const double element : {start, count > 1 ? start + step : start, start + span}) {
      ops::require_number("arange", dtype, element);
    }
    ops::require_number("arange", DType::i64, span);
  }
  return apply(ops::Arange{start, step}, {empty({static_cast<std::int64_t>(count)}, dtype, device)});
}

Tensor random_uniform(const Shape& shape, std::uint64_t seed, Device& device) {
  return ops::random_tensor("random_uniform", {ops::Distribution::uniform, seed}, shape, device);
}

Tensor random_normal(const Shape& shape, std::uint64_t seed, Device& device) {
  return ops::random_tensor("random_normal", {ops::Distribution::normal, seed}, shape, device);
}

}  // namespace treadle
