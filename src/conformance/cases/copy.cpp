#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "conformance/case.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"

namespace treadle::conformance {
namespace {

using enum DType;
using Tensors = std::span<const Tensor>;

/// The types of the `copy` cases, in their order.
constexpr std::array kMatrixTypes = {f32,  f16,  bf16,    q4_0,   q4_1,  q5_0,    q5_1,  q8_0,  q2_k,   q3_k,  q4_k,
                                     q5_k, q6_k, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq1_s, iq1_m, iq4_nl, iq3_s, iq4_xs};

/// How far an encoder may move a value, as a share of the largest in its block. Codes are 2 / (levels - 1) of that
/// apart. Plain rounding is allowed one such step, and an encoder that searches for its scale two, as it may clip an
/// end.
double encoding_error(DType dtype) {
  switch (dtype) {
    case q8_0:
      return 2.0 / 254;
    case q5_0:
    case q5_1:
      return 2.0 / 31;
    case q4_0:
    case q4_1:
      return 2.0 / 15;
    case q6_k:
      return 4.0 / 63;
    case q5_k:
      return 4.0 / 31;
    case q4_k:
      return 4.0 / 15;
    case q3_k:
      return 4.0 / 7;
    case q2_k:  // Two steps would allow anything.
      return 2.0 / 3;
    default:  // The uneven codes: their widest gap, which is from 4 to 6 in mxfp4.
      return 1.0 / 3;
  }
}

/// The reference shares its encoders with other back ends. This holds them against the values that went in.
std::vector<Bounded> near_the_source(std::span<const Bounded> inputs) {
  const Tensor& destination = inputs[1].value;
  const std::vector<double> source = values_of(inputs[0].value);
  const std::int64_t block = block_size(destination.dtype());
  std::vector<double> error;
  for (auto start = source.begin(); start != source.end(); start += block) {
    const auto [low, high] = std::minmax_element(start, start + block);
    error.insert(error.end(), block, encoding_error(destination.dtype()) * std::max(-*low, *high));
  }
  const std::vector<float> values(source.begin(), source.end());
  return {{encoded(values, destination.shape(), f32), error}};
}

Tensor anything(Random& random, const Shape& shape, DType dtype) {
  return dtype == i32 || dtype == i64 ? integers(random, shape, -100000, 100000, dtype) : weights(random, shape, dtype);
}

/// Inputs 0 and 1 are the source and the destination.
void add_copy(Cases& cases, const char* op, std::string params, Draw draw, DType from, DType to) {
  add_exact(cases, op, std::move(params), std::move(draw), [](Tensors in) {
    return as_list(copy(in[0].count() == in[1].count() ? reshape(in[0], in[1].shape()) : in[0], in[1]));
  });
  if (is_quantized(to) && from != to) cases.back().oracles.emplace_back(near_the_source);
}

void add_matrix_case(Cases& cases, DType from, DType to, const Shape& shape, const Shape& from_axes,
                     const Shape& to_axes) {
  const auto draw = [=](Random& random) -> Operands {
    const Tensor source = permute(anything(random, shape, from), from_axes);
    return {source, permute(anything(random, source.shape(), to), to_axes)};
  };
  add_copy(cases, "copy",
           fmt::format("from={},to={},shape={},from_axes={},to_axes={}", name(from), name(to), text(shape),
                       text(from_axes), text(to_axes)),
           draw, from, to);
}

void add_matrix(Cases& cases) {
  const Shape same = {0, 1, 2, 3};
  const Shape swapped = {0, 2, 1, 3};
  for (const DType dtype : kMatrixTypes) {
    for (const std::int64_t blocks : {1, 2, 3}) {
      const Shape shape = {4, 3, 2, blocks * block_size(dtype)};
      add_matrix_case(cases, dtype, dtype, shape, same, same);
      add_matrix_case(cases, dtype, dtype, shape, swapped, same);
      add_matrix_case(cases, dtype, dtype, shape, {2, 0, 1, 3}, swapped);
    }
  }
  const auto add_conversion = [&](DType from, DType to) {
    add_matrix_case(cases, from, to, {4, 4, 4, 256}, same, same);
    add_matrix_case(cases, from, to, {4, 3, 2, 256}, swapped, same);
  };
  for (const DType from : {f16, bf16, f32}) {
    for (const DType to : kMatrixTypes) add_conversion(from, to);
  }
  for (const DType from : kMatrixTypes) {
    if (is_quantized(from)) add_conversion(from, f32);
  }
  for (const DType from : {f16, f32}) {
    for (const DType to : {f16, f32}) add_matrix_case(cases, from, to, {4, 3, 2, 256}, {0, 1, 3, 2}, same);
  }
}

void add_view_case(Cases& cases, DType from, DType to, const Shape& shape, View from_view, View to_view) {
  const auto draw = [=](Random& random) -> Operands {
    return {viewed(anything(random, shape, from), from_view), viewed(anything(random, shape, to), to_view)};
  };
  add_copy(cases, "copy_view",
           fmt::format("from={},to={},shape={},from_view={},to_view={}", name(from), name(to), text(shape),
                       name(from_view), name(to_view)),
           draw, from, to);
}

void add_views(Cases& cases) {
  for (const View to_view : kWritableViews) {
    for (const View from_view : kViews) {
      add_view_case(cases, f32, f32, {3, 5, 37}, from_view, to_view);
      add_view_case(cases, bf16, f16, {19, 35}, from_view, to_view);
    }
    for (const DType dtype : {q8_0, mxfp4}) {
      add_view_case(cases, f32, dtype, {3, 2, 64}, View::transposed, to_view);
      add_view_case(cases, dtype, f16, {3, 2, 64}, View::padded, to_view);
      add_view_case(cases, dtype, dtype, {3, 2, 64}, View::stepped, to_view);
    }
    add_view_case(cases, f16, f32, {17, 1100}, View::transposed, to_view);
    add_view_case(cases, q4_k, q8_0, {3, 1280}, View::broadcast, to_view);
    add_view_case(cases, i64, i64, {5, 7}, View::padded, to_view);
    add_view_case(cases, i8, i8, {5, 7}, View::transposed, to_view);
  }
  for (const Shape& shape : {Shape{}, Shape{0, 5}, Shape{5, 0}, Shape{2, 1, 2, 3, 1, 2, 2, 3}, Shape{257, 130}}) {
    add_view_case(cases, f32, f32, shape, View::transposed, View::dense);
  }
}

/// Values at which conversions overflow, saturate, turn subnormal or meet a tie, in a random order.
Tensor edge_values(Random& random, DType dtype) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values = {Limits::quiet_NaN()};
  for (const float size : {0.0F,         0.5F,        0.99F,       1.5F,          2.5F,
                           127.0F,       127.9F,      128.0F,      129.0F,        1 + 0x1p-11F,
                           1 + 0x3p-11F, 1 + 0x1p-8F, 1 + 0x3p-8F, 0x1p-14F,      0x1p-24F,
                           0x1p-25F,     0x3p-25F,    65504.0F,    65519.0F,      65520.0F,
                           0x1p31F,      0x1p40F,     0x1p63F,     Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {size, -size});
  }
  random.shuffle(values);
  return encoded(values, {std::ssize(values)}, dtype);
}

void add_casts(Cases& cases) {
  constexpr std::array kTypes = {f32, f16, bf16, i8, i32, i64};
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      if (from == to) continue;
      add_exact(
          cases, "cast", fmt::format("from={},to={}", name(from), name(to)),
          [=](Random& random) -> Operands { return {edge_values(random, from)}; },
          [=](Tensors in) { return as_list(cast(in[0], to)); });
    }
  }
}

void add_packs(Cases& cases) {
  for (const DType dtype : weight_types()) {
    const std::int64_t width = is_quantized(dtype) ? 3 * block_size(dtype) : 77;
    for (const auto& [shape, view] :
         {std::pair(Shape{37, width}, View::dense), std::pair(Shape{2, 3, width}, View::padded)}) {
      add_exact(
          cases, "pack", fmt::format("dtype={},shape={},view={}", name(dtype), text(shape), name(view)),
          [dtype, shape = shape, view = view](Random& random) -> Operands {
            return {viewed(weights(random, shape, dtype), view)};
          },
          [](Tensors in) {
            const Tensor packed = pack(in[0]);
            return std::vector{contiguous(packed), contiguous(cast(packed, f32))};
          });
    }
  }
}

}  // namespace

void add_copy_cases(Cases& cases) {
  add_matrix(cases);
  add_views(cases);
  add_casts(cases);
  add_packs(cases);
}

}  // namespace treadle::conformance
