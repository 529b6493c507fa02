// Copies that change the order of the axes, at sizes that fill, straddle and outnumber a kernel's tiles.

#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using enum DType;
using Tensors = std::span<const Tensor>;

struct Permutation {
  DType from;
  Shape shape;
  Shape axes = {1, 0};
  DType to = from;
  View view = View::dense;

  std::string params() const {
    return fmt::format("from={},to={},shape={},axes={},view={}", name(from), name(to), text(shape), text(axes),
                       name(view));
  }

  Draw draw() const {
    return [*this](Random& random) -> Operands {
      return {viewed(is_float(from) ? floats(random, shape, from) : integers(random, shape, -127, 127, from), view)};
    };
  }

  TensorFunction function() const {
    return [*this](Tensors in) { return as_list(contiguous(cast(permute(in[0], axes), to))); };
  }
};

void add_permutation(Cases& cases, const Permutation& p) {
  add_exact(cases, "contiguous", p.params(), p.draw(), p.function());
}

void add_dead_rows(Cases& cases, const Shape& shape, View view) {
  add_exact(
      cases, "clone", fmt::format("shape={},view={},dead_rows=1", text(shape), name(view)),
      [=](Random& random) -> Operands {
        const std::int64_t live = random.integer(0, shape[0]);
        return {viewed(with_poisoned_rows(floats(random, shape), live), view), row_limit(live)};
      },
      [](Tensors in) { return as_list(clone(with_live_rows(in[0], in[1]))); });
}

}  // namespace

void add_permute_cases(Cases& cases) {
  for (const DType dtype : {f32, f16, i8, i64}) {
    for (const Shape& shape : {Shape{16, 32}, Shape{37, 19}, Shape{3, 70}, Shape{70, 3}}) {
      add_permutation(cases, {.from = dtype, .shape = shape, .view = View::padded});
    }
    add_permutation(cases, {.from = dtype, .shape = {3, 70}, .axes = {0, 1}, .view = View::splat});
  }
  add_permutation(cases, {.from = f32, .shape = {261, 133}});
  add_permutation(cases, {.from = f32, .shape = {35, 21}, .view = View::stepped});
  add_permutation(cases, {.from = bf16, .shape = {133, 141}, .to = f32});
  add_permutation(cases, {.from = f32, .shape = {544, 35}, .to = q8_0});
  add_permutation(cases, {.from = i32, .shape = {21, 18}, .to = i8});
  for (const Shape& axes : {Shape{0, 2, 1, 3}, Shape{0, 2, 3, 1}, Shape{3, 1, 0, 2}, Shape{1, 3, 2, 0}}) {
    add_permutation(cases, {.from = f32, .shape = {2, 17, 3, 18}, .axes = axes});
  }
  for (const View view : kWritableViews) add_dead_rows(cases, {21, 2, 9}, view);
  add_dead_rows(cases, {21}, View::stepped);
  add_dead_rows(cases, {1, 5}, View::transposed);

  for (const Permutation& p :
       {Permutation{f32, {2048, 2048}}, Permutation{f16, {2048, 2048}}, Permutation{f32, {2048, 2048}, {1, 0}, f16},
        Permutation{f32, {2048, 2048}, {0, 1}, f16}, Permutation{f32, {4, 512, 12, 64}, {0, 2, 1, 3}},
        Permutation{f32, {4, 512, 12, 64}, {0, 2, 3, 1}}}) {
    add_timed(cases, "contiguous", p.params(), p.draw(), p.function());
  }
}

}  // namespace treadle::conformance
