#include <fmt/core.h>

#include "base/sizes.h"
#include "conformance/case.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"
#include "treadle/ops/index.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

constexpr std::int64_t kRows = 37;

struct Lookup {
  DType dtype = DType::f32;
  bool packed = false;
  View table_view = View::dense;
  Shape indices = {40};
  DType index_type = DType::i32;
  View index_view = View::dense;
  /// The table's axes before its rows.
  Shape batch;
};

Shape table_shape(DType dtype, Shape batch = {}) {
  const std::int64_t least_width = batch.rank() == 0 ? 557 : 5;
  batch.push_back(kRows);
  batch.push_back(round_up(least_width, block_size(dtype)));
  return batch;
}

std::vector<Tensor> taking(Tensors in) { return {take_rows(in[0], in[1])}; }

void add_lookup(Cases& cases, const Lookup& p) {
  add_exact(
      cases, "take_rows",
      fmt::format("table={}{},packed={:d},table_view={},indices={}{},index_view={}", name(p.dtype),
                  p.batch.rank() == 0 ? "" : text(table_shape(p.dtype, p.batch)), p.packed, name(p.table_view),
                  name(p.index_type), text(p.indices), name(p.index_view)),
      [=](Random& random) -> Operands {
        return {{viewed(weights(random, table_shape(p.dtype, p.batch), p.dtype), p.table_view), p.packed},
                viewed(integers(random, p.indices, 0, kRows - 1, p.index_type), p.index_view)};
      },
      taking);
}

}  // namespace

void add_take_rows_cases(Cases& cases) {
  for (const DType dtype : weight_types()) {
    add_lookup(cases, {.dtype = dtype, .packed = true});
    add_lookup(cases, {.dtype = dtype, .table_view = View::padded});
  }
  for (const View view : kViews) {
    add_lookup(cases, {.dtype = DType::f16, .table_view = view, .indices = {5}});
    add_lookup(cases, {.indices = {3, 4}, .index_type = DType::i64, .index_view = view});
  }
  add_lookup(cases, {.dtype = DType::i32});
  add_lookup(cases, {.indices = {}});
  add_lookup(cases, {.indices = {0}});
  for (const Shape& indices : {Shape{2, 3, 4}, Shape{2, 1, 4}, Shape{4}, Shape{0}}) {
    add_lookup(cases, {.table_view = View::transposed, .indices = indices, .batch = {2, 3}});
    add_lookup(cases,
               {.dtype = DType::q5_0, .packed = true, .indices = indices, .index_type = DType::i64, .batch = {2, 3}});
  }

  for (const bool packed : {false, true}) {
    add_exact(
        cases, "take_rows", fmt::format("table=row_scaled,packed={:d}", packed),
        [=](Random& random) -> Operands {
          return {{weights(random, table_shape(DType::i8), DType::i8), packed},
                  floats(random, {kRows}),
                  integers(random, {2, 5}, 0, kRows - 1)};
        },
        [](Tensors in) { return as_list(take_rows(RowScaled{in[0], in[1]}, in[2])); });
    add_exact(
        cases, "take_rows", fmt::format("table=q4_0,packed={:d},dead_rows=1", packed),
        [=](Random& random) -> Operands {
          const std::int64_t live = random.integer(1, 7);
          return {{weights(random, table_shape(DType::q4_0), DType::q4_0), packed},
                  with_poisoned_rows(integers(random, {8}, 0, kRows - 1), live),
                  row_limit(live)};
        },
        [](Tensors in) { return as_list(take_rows(in[0], with_live_rows(in[1], in[2]))); });
  }

  for (const DType dtype : {DType::f32, DType::q8_0}) {
    add_timed(
        cases, "take_rows", fmt::format("table={}[8192,768],indices=[2048]", name(dtype)),
        [=](Random& random) -> Operands {
          return {weights(random, {8192, 768}, dtype), integers(random, {2048}, 0, 8191)};
        },
        taking);
  }
}

}  // namespace treadle::conformance
