#include <fmt/core.h>

#include <array>

#include "base/sizes.h"
#include "conformance/case.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

/// The tolerance of `bell` allows for rounding activations to 8 bits, and could hide a fault. The others have none to
/// allow.
enum class Data : std::uint8_t { bell, exact, extreme };

struct Product {
  DType weight = DType::f32;
  bool packed = true;
  /// The last axis is rounded up to whole blocks of the weight.
  Shape x = {5, 77};
  std::int64_t outputs = 19;
  Data data = Data::exact;
  DType dtype = DType::f32;
  View x_view = View::dense;
  View weight_view = View::dense;
};

Tensor draw_activations(Random& random, const Product& p) {
  if (p.data == Data::bell) return floats(random, p.x, p.dtype);
  return (p.data == Data::exact ? exact_activations : extreme_activations)(random, p.x, p.dtype);
}

Operand draw_weight(Random& random, const Product& p) {
  const auto draw = p.data == Data::extreme ? extreme_weights : weights;
  return {viewed(draw(random, {p.outputs, p.x[-1]}, p.weight), p.weight_view), p.packed};
}

std::string params(const Product& p) {
  constexpr std::array kDataNames = {"bell", "exact", "extreme"};
  return fmt::format("weight={},packed={:d},x={}{},outputs={},data={},x_view={},weight_view={}", name(p.weight),
                     p.packed, name(p.dtype), text(p.x), p.outputs, kDataNames.at(static_cast<std::size_t>(p.data)),
                     name(p.x_view), name(p.weight_view));
}

void add_product(Cases& cases, Product p) {
  p.x[-1] = round_up(p.x[-1], block_size(p.weight));
  add(
      cases, "linear", params(p),
      [=](Random& random) -> Operands {
        return {viewed(draw_activations(random, p), p.x_view), draw_weight(random, p)};
      },
      [](auto in) { return linear(in[0], in[1]); });
}

/// One token, a few and many; one panel of rows and many, whole and ragged; one chunk of the inner dimension and
/// several.
void add_format(Cases& cases, DType weight) {
  for (const bool packed : {true, false}) {
    add_product(cases, {weight, packed, {1, 1101}, 53});
    add_product(cases, {weight, packed, {3, 600}, 35});
    add_product(cases, {weight, packed, {packed ? 1 : 2, 64}, 277});
    add_product(cases, {weight, packed, {29, 545}, 37});
    if (is_float(weight)) continue;
    add_product(cases, {weight, packed, {packed ? 14 : 3, 512}, 18, Data::extreme});
  }
  add_product(cases, {weight, true, {1, 32}, 1});
  add_product(cases, {weight, true, {12, 128}, 64});
  add_product(cases, {weight, true, {301, 33}, 9});
  add_product(cases, {weight, true, {1, 256}, 32, Data::bell});
  add_product(cases, {weight, true, {17, 290}, 21, Data::bell});
  add_product(cases, {.weight = weight, .packed = false, .weight_view = View::padded});
  if (is_float(weight)) return;
  for (const std::int64_t tokens : {1, 40}) add_product(cases, {weight, true, {tokens, 256}, 9, Data::extreme});
}

/// What does not depend on the format, for one format of each kind of kernel.
void add_shapes_and_views(Cases& cases, DType weight) {
  for (std::int64_t tokens = 2; tokens <= 26; ++tokens) add_product(cases, {weight, true, {tokens, 70}, 33});
  for (const std::int64_t outputs : {2, 4, 7, 8, 15, 16, 17, 31, 32, 48, 515}) {
    for (const std::int64_t tokens : {1, 13}) add_product(cases, {weight, true, {tokens, 64}, outputs});
  }
  add_product(cases, {weight, true, {530, 530}, 17});
  // Whole steps and whole panels, which a kernel may use where they lie. The last has nothing to sum.
  for (const std::int64_t outputs : {16, 112, 304}) add_product(cases, {weight, true, {131, 64}, outputs});
  add_product(cases, {weight, true, {13, 0}, 304});
  for (const std::int64_t tokens : {2, 12, 70}) add_product(cases, {weight, true, {tokens, 4133}, 17});
  for (const Shape& x : {Shape{0, 64}, Shape{3, 0}, Shape{3, 1}, Shape{64}, Shape{2, 3, 64}}) {
    add_product(cases, {.weight = weight, .x = x});
  }
  add_product(cases, {.weight = weight, .outputs = 0});
  for (const DType dtype : {DType::f16, DType::bf16}) {
    add_product(cases, {.weight = weight, .dtype = dtype});
    add_product(cases, {.weight = weight, .x = {1, 64}, .data = Data::bell, .dtype = dtype});
  }
  for (const View view : std::span(kViews).subspan(1)) {
    add_product(cases, {.weight = weight, .x = {2, 7, 77}, .x_view = view});
    if (view == View::padded || (view == View::splat && is_quantized(weight))) continue;
    add_product(cases, {.weight = weight, .packed = false, .weight_view = view});
  }
}

void add_dead_rows(Cases& cases, DType weight, std::int64_t rows, std::int64_t fewest, std::int64_t most) {
  const Product p = {weight, true, {rows, 256}};
  add(
      cases, "linear", fmt::format("{},live_rows={}..{}", params(p), fewest, most),
      [=](Random& random) -> Operands {
        const std::int64_t live = random.integer(fewest, most);
        return {with_poisoned_rows(draw_activations(random, p), live), draw_weight(random, p), row_limit(live)};
      },
      [](auto in) { return linear(with_live_rows(in[0], in[2]), in[1]); });
}

/// The sum of the codes may be too large for the type of `x`: only the scaled sum is rounded to that.
void add_row_scaled(Cases& cases, const Product& p) {
  const auto draw = [=](Random& random) -> Operands {
    return {draw_activations(random, p), draw_weight(random, p), floats(random, {p.outputs}, DType::f32, 0.01)};
  };
  const auto function = [](std::span<const Tensor> in) { return as_list(linear(in[0], RowScaled{in[1], in[2]})); };
  const auto oracle = [](std::span<const Bounded> in) {
    const Bounded scaled = linear(exact(cast(in[0].value, DType::f32)), in[1]) * in[2];
    return as_list(rounded(cast(scaled.value, in[0].value.dtype()), scaled.error));
  };
  cases.push_back({"linear", params(p) + ",row_scaled=1", draw, function, {oracle}});
}

}  // namespace

void add_linear_cases(Cases& cases) {
  for (const DType weight : weight_types()) add_format(cases, weight);
  for (const DType weight : {DType::f16, DType::i8, DType::q4_0}) add_shapes_and_views(cases, weight);
  for (const DType weight : {DType::f32, DType::q8_0, DType::q4_k}) {
    add_dead_rows(cases, weight, 4, 0, 0);
    add_dead_rows(cases, weight, 32, 1, 1);
    add_dead_rows(cases, weight, 32, 2, 31);
    add_dead_rows(cases, weight, 512, 200, 330);
  }
  for (const bool packed : {true, false}) {
    for (const std::int64_t tokens : {1, 15}) add_row_scaled(cases, {DType::i8, packed, {tokens, 301}, 35});
  }
  add_row_scaled(cases, {DType::i8, true, {3, 1024}, 9, Data::extreme, DType::f16});
}

}  // namespace treadle::conformance
