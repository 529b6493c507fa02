// gather, index_select, scatter, scatter_add and put_rows.

#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"
#include "ops/sizes_around.h"
#include "treadle/ops/index.h"

namespace treadle::conformance {
namespace {

using enum DType;
using Tensors = std::span<const Tensor>;

struct Lookup {
  DType dtype = f32;
  Shape shape = {5, 7};
  int axis = 1;
  Shape indices = {5, 9};
  DType index_type = i32;
  /// Of every operand.
  View view = View::dense;
};

std::string params(const Lookup& p) {
  return fmt::format("dtype={},shape={},axis={},indices={}{},view={}", name(p.dtype), text(p.shape), p.axis,
                     name(p.index_type), text(p.indices), name(p.view));
}

Tensor elements(Random& random, const Shape& shape, DType dtype, View view) {
  if (is_quantized(dtype)) return viewed(weights(random, shape, dtype), view);
  return viewed(is_float(dtype) ? floats(random, shape, dtype) : integers(random, shape, -100, 100, dtype), view);
}

Operands source_and_indices(Random& random, const Lookup& p) {
  return {elements(random, p.shape, p.dtype, p.view),
          viewed(integers(random, p.indices, 0, p.shape[p.axis] - 1, p.index_type), p.view)};
}

Draw without_values(const Lookup& p) {
  return [=](Random& random) { return source_and_indices(random, p); };
}

Draw with_values(const Lookup& p) {
  return [=](Random& random) {
    Operands operands = source_and_indices(random, p);
    operands.emplace_back(elements(random, ops::with_size(p.shape, p.axis, p.indices[p.axis]), p.dtype, p.view));
    return operands;
  };
}

TensorFunction gathering(int axis) {
  return [=](Tensors in) { return as_list(gather(in[0], axis, in[1])); };
}

TensorFunction adding(int axis) {
  return [=](Tensors in) { return as_list(scatter_add(in[0], axis, in[1], in[2])); };
}

void add_lookup(Cases& cases, const Lookup& p) {
  const int axis = p.axis;
  add_exact(cases, "gather", params(p), without_values(p), gathering(axis));
  add_exact(cases, "scatter", params(p), with_values(p),
            [=](Tensors in) { return as_list(scatter(in[0], axis, in[1], in[2])); });
  if (!is_float(p.dtype)) return;
  const auto magnitudes = [=](Tensors in) {
    return as_list(scatter_add(abs(cast(in[0], f32)), axis, in[1], abs(cast(in[2], f32))));
  };
  add_rounded(cases, "scatter_add", params(p), with_values(p), adding(axis), magnitudes,
              static_cast<double>(p.indices[axis]));
}

void add_lookups(Cases& cases) {
  for (const View view : kViews) {
    add_lookup(cases, {.view = view});
    add_lookup(cases, {.shape = {2, 4, 3, 5}, .indices = {2, 6, 3, 5}, .index_type = i64, .view = view});
    add_lookup(cases, {.shape = {2, 4, 3, 5}, .indices = {1, 6, 3, 1}, .view = view});
  }
  for (const DType dtype : {f16, bf16, i8, i32, i64}) {
    add_lookup(cases, {.dtype = dtype, .view = View::padded});
    add_lookup(cases, {.dtype = dtype, .axis = 0, .indices = {11, 1}, .view = View::stepped});
  }
  add_lookup(cases, {.dtype = q4_k, .shape = {2, 3, 768}, .indices = {2, 4, 1}, .view = View::padded});
  add_lookup(cases, {.shape = {7}, .axis = 0, .indices = {600}});
  add_lookup(cases, {.shape = {5, 1}, .axis = 0, .indices = {9, 1}});
  add_lookup(cases, {.indices = {1, 3}});
  add_lookup(cases, {.indices = {5, 1}});
  add_lookup(cases, {.indices = {5, 0}});
  add_lookup(cases, {.shape = {0, 7}, .indices = {0, 3}});
  add_lookup(cases, {.axis = 0, .indices = {0, 1}});
  add_lookup(cases, {.shape = {33, 50}, .indices = {33, 530}});
  add_lookup(cases, {.shape = {9, 530}, .axis = 0, .indices = {33, 530}});
  add_lookup(cases, {.shape = {9, 530}, .axis = 0, .indices = {40, 1}});

  add_exact(cases, "gather", "shape=[3,1,4],axis=2,indices=[1,5,2]",
            without_values({.shape = {3, 1, 4}, .axis = 2, .indices = {1, 5, 2}}), gathering(2));
  for (const int axis : {0, 1, 2}) {
    const Lookup p{.shape = {3, 4, 5}, .axis = axis, .indices = {6}, .view = View::stepped};
    add_exact(cases, "index_select", params(p), without_values(p),
              [=](Tensors in) { return as_list(index_select(in[0], axis, in[1])); });
  }
}

/// Dead rows hold indices of -1, which must be neither checked nor followed.
void add_dead_rows(Cases& cases) {
  for (const int axis : {0, 1}) {
    const auto draw = [=](Random& random) -> Operands {
      const std::int64_t live = random.integer(1, 7);
      return {floats(random, {8, 5}), with_poisoned_rows(integers(random, {8, 5}, 0, 4), live),
              with_poisoned_rows(floats(random, {8, 5}), live), row_limit(live)};
    };
    const std::string label = fmt::format("axis={},dead_rows=1", axis);
    add_exact(cases, "gather", label, draw,
              [=](Tensors in) { return as_list(gather(in[0], axis, with_live_rows(in[1], in[3]))); });
    add_exact(cases, "scatter", label, draw,
              [=](Tensors in) { return as_list(scatter(in[0], axis, with_live_rows(in[1], in[3]), in[2])); });
  }
  add_exact(
      cases, "put_rows", "dead_rows=1",
      [](Random& random) -> Operands {
        const std::int64_t live = random.integer(1, 7);
        return {floats(random, {6, 5}, f16), with_poisoned_rows(integers(random, {8}, 0, 5), live),
                with_poisoned_rows(floats(random, {8, 5}), live), row_limit(live)};
      },
      [](Tensors in) { return as_list(put_rows(in[0], with_live_rows(in[1], in[3]), in[2])); });
}

struct Put {
  DType dtype = f32;
  Shape shape = {2, 3, 5, 32};
  Shape indices = {3, 7};
  DType index_type = i64;
  View view = View::dense;
  DType row_type = f32;
};

Draw draw_put(const Put& p) {
  return [=](Random& random) -> Operands {
    return {elements(random, p.shape, p.dtype, p.view),
            viewed(integers(random, p.indices, 0, p.shape[-2] - 1, p.index_type), p.view),
            elements(random, ops::with_size(p.shape, -2, p.indices[-1]), p.row_type, p.view)};
  };
}

std::string params(const Put& p) {
  return fmt::format("table={}{},indices={}{},rows={},view={}", name(p.dtype), text(p.shape), name(p.index_type),
                     text(p.indices), name(p.row_type), name(p.view));
}

std::vector<Tensor> putting(Tensors in) { return {put_rows(in[0], in[1], in[2])}; }

void add_puts(Cases& cases) {
  const auto add_put = [&](const Put& p) { add_exact(cases, "put_rows", params(p), draw_put(p), putting); };
  for (const DType dtype : {f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, mxfp4}) {
    add_put({.dtype = dtype, .view = View::padded});
  }
  for (const View view : kWritableViews) {
    add_put({.shape = {2, 2, 4, 3}, .indices = {2, 1, 6}, .index_type = i32, .view = view});
  }
  add_put({.dtype = q8_0, .shape = {6, 64}, .indices = {4}, .row_type = q8_0});
  add_put({.shape = {6, 7}, .indices = {4}, .row_type = bf16});
  add_put({.shape = {6, 7}, .indices = {0}});
  add_put({.dtype = f16, .shape = {30, 530}, .indices = {40}});
}

void add_timed_lookups(Cases& cases) {
  const Lookup elementwise{.shape = {1024, 1024}, .indices = {1024, 1024}};
  const Lookup by_rows{.shape = {4096, 768}, .axis = 0, .indices = {2048, 1}};
  for (const Lookup& p : {elementwise, by_rows}) {
    add_timed(cases, "gather", params(p), without_values(p), gathering(p.axis));
    add_timed(cases, "scatter_add", params(p), with_values(p), adding(p.axis));
  }
  const Put cache{.dtype = f16, .shape = {8, 2048, 128}, .indices = {512}};
  add_timed(cases, "put_rows", params(cache), draw_put(cache), putting);
}

}  // namespace

void add_indexed_cases(Cases& cases) {
  add_lookups(cases);
  add_dead_rows(cases);
  add_puts(cases);
  add_timed_lookups(cases);
}

}  // namespace treadle::conformance
