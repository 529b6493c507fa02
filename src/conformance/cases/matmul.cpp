#include "ops/matmul.h"

#include <fmt/core.h>

#include "base/sizes.h"
#include "conformance/case.h"
#include "conformance/cases/products.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/apply.h"

namespace treadle::conformance {
namespace {

struct Product {
  Shape a;
  Shape b;
  DType dtype = DType::f32;
  /// Whether the last two axes are stored in the other order.
  bool a_by_column = false;
  bool b_by_column = false;
  View a_view = View::dense;
  View b_view = View::dense;
};

std::string params(const Product& p) {
  return fmt::format("dtype={},a={},b={},by_column={:d}{:d},a_view={},b_view={}", name(p.dtype), text(p.a), text(p.b),
                     p.a_by_column, p.b_by_column, name(p.a_view), name(p.b_view));
}

Draw draw(const Product& p) {
  return [=](Random& random) -> Operands {
    const auto operand = [&](const Shape& shape, bool by_column, View view) {
      const Tensor x = floats(random, shape, p.dtype);
      return by_column ? transpose(contiguous(transpose(x))) : viewed(x, view);
    };
    return {operand(p.a, p.a_by_column, p.a_view), operand(p.b, p.b_by_column, p.b_view)};
  };
}

std::vector<Tensor> multiply(std::span<const Tensor> in) { return {matmul(in[0], in[1])}; }

void add_product(Cases& cases, const Product& p) {
  add_sums_of_products(cases, "matmul", params(p), draw(p), multiply, p.a[-1]);
}

void add_each_order(Cases& cases, const Shape& a, const Shape& b, DType dtype = DType::f32) {
  for (const bool a_by_column : {false, true}) {
    for (const bool b_by_column : {false, true}) add_product(cases, {a, b, dtype, a_by_column, b_by_column});
  }
}

/// The gradient of linear's input, for which the weight is decoded as the right factor.
void add_decoded(Cases& cases, DType type, bool packed, std::int64_t outputs, std::int64_t width) {
  const Shape shape{outputs, round_up(width, block_size(type))};
  add_sums_of_products(
      cases, "linear_backward", fmt::format("weight={}{},packed={:d}", name(type), text(shape), packed),
      [=](Random& random) -> Operands {
        return {floats(random, {3, outputs}), {weights(random, shape, type), packed}};
      },
      [](std::span<const Tensor> in) { return as_list(apply(ops::Matmul{DType::f32}, {in[0], in[1]})); }, outputs);
}

void add_timed_product(Cases& cases, const Product& p) {
  add_timed(cases, "matmul", params(p), draw(p), multiply, 2.0 * static_cast<double>(p.a.count() * p.b[-1]));
}

/// A layer as it is trained: with a float weight that is not packed, and through one that is frozen.
void add_timed_layer(Cases& cases, DType type, bool backward_too) {
  const bool frozen = !is_float(type);
  const auto operands = [=](Random& random) {
    Operands drawn{floats(random, {512, 2048}), {weights(random, {2048, 2048}, type), frozen}};
    if (backward_too) drawn.emplace_back(floats(random, {512, 2048}));
    return drawn;
  };
  const TensorFunction layer = [](std::span<const Tensor> in) { return as_list(linear(in[0], in[1])); };
  const int products = backward_too ? (frozen ? 2 : 3) : 1;
  add_timed(cases, backward_too ? "linear_backward" : "linear",
            fmt::format("weight={},packed={:d},x=f32[512,2048],outputs=2048", name(type), frozen), operands,
            backward_too ? backward(layer) : layer, products * 2.0 * 512 * 2048 * 2048);
}

}  // namespace

void add_matmul_cases(Cases& cases) {
  for (std::int64_t rows = 1; rows <= 13; ++rows) add_product(cases, {{rows, 9}, {9, 3 * rows - 2}});
  for (const DType dtype : kFloatTypes) add_each_order(cases, {2, 14, 37}, {2, 37, 35}, dtype);
  add_each_order(cases, {1, 21}, {21, 1});
  add_each_order(cases, {5, 1}, {1, 7});
  // Several blocks of the depth, of the columns and of the rows; one product for several threads, and many for each.
  add_each_order(cases, {7, 530}, {530, 19});
  add_each_order(cases, {5, 17}, {17, 531});
  add_product(cases, {{5, 6}, {6, 2100}});
  add_each_order(cases, {1070, 3}, {3, 5});
  add_product(cases, {{101, 270}, {270, 21}, DType::f16, true, true});
  add_product(cases, {{70, 65}, {65, 75}});
  add_product(cases, {{2, 5, 300}, {2, 300, 7}});
  add_product(cases, {{150, 3, 4}, {150, 4, 5}});

  add_product(cases, {{2, 3, 5, 6}, {6, 7}});
  add_product(cases, {{5, 6}, {2, 3, 6, 7}});
  add_product(cases, {{2, 1, 5, 6}, {3, 6, 7}});
  add_product(cases, {{3, 5, 6}, {1, 1, 6, 7}});
  add_product(cases, {{0, 6}, {6, 7}});
  add_product(cases, {{5, 6}, {6, 0}});
  add_product(cases, {{0, 5, 6}, {6, 7}});
  for (const DType dtype : {DType::f32, DType::f16}) add_product(cases, {{2, 5, 0}, {2, 0, 7}, dtype});
  for (const View view : std::span(kViews).subspan(1)) {
    add_product(cases, {.a = {2, 7, 11}, .b = {2, 11, 19}, .a_view = view});
    add_product(cases, {.a = {2, 7, 11}, .b = {2, 11, 19}, .b_view = view});
    add_product(cases, {.a = {7, 11}, .b = {11, 19}, .dtype = DType::bf16, .a_view = view, .b_view = view});
  }

  for (const bool packed : {true, false}) {
    for (const DType type : weight_types()) add_decoded(cases, type, packed, 19, 301);
    for (const DType type : {DType::q4_0, DType::bf16}) add_decoded(cases, type, packed, 275, 64);
  }

  add_timed_product(cases, {{512, 2048}, {2048, 2048}});
  add_timed_product(cases, {{512, 2048}, {2048, 2048}, DType::f32, false, true});
  add_timed_product(cases, {{2048, 512}, {512, 2048}, DType::f32, true, false});
  add_timed_product(cases, {{32, 256, 64}, {32, 64, 256}});
  add_timed_layer(cases, DType::f32, false);
  add_timed_layer(cases, DType::q4_k, true);
}

}  // namespace treadle::conformance
