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
};

Shape table_shape(DType dtype) { return {kRows, round_up(557, block_size(dtype))}; }

void add_lookup(Cases& cases, const Lookup& p) {
  add_exact(
      cases, "take_rows",
      fmt::format("table={},packed={:d},table_view={},indices={}{},index_view={}", name(p.dtype), p.packed,
                  name(p.table_view), name(p.index_type), text(p.indices), name(p.index_view)),
      [=](Random& random) -> Operands {
        return {{viewed(weights(random, table_shape(p.dtype), p.dtype), p.table_view), p.packed},
                viewed(integers(random, p.indices, 0, kRows - 1, p.index_type), p.index_view)};
      },
      [](Tensors in) { return as_list(take_rows(in[0], in[1])); });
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
}

}  // namespace treadle::conformance
