// Sorts, and the reads and writes by index. A scatter sorts its indices, so that one item makes all writes to a place.

#include "backends/gpu/calls/indexed.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/gpu/calls/sort.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/views.h"
#include "formats/format.h"
#include "ops/gather.h"
#include "ops/scatter.h"
#include "ops/sizes_around.h"
#include "ops/sort.h"

namespace treadle::gpu {
namespace {

constexpr std::int64_t kColumnBytes = sizeof(i32);

/// Writes the first `call.count` columns of each row in order, and their `values` unless those are absent.
void write_sorting(Recipe& recipe, SortCall call, Operand x, Operand columns, Operand values) {
  const std::int64_t rows = call.x.rows;
  const std::int64_t width = call.x.width;
  const auto scratch_above = [&](std::int64_t run) {
    return width > run ? recipe.scratch(rows * width * kColumnBytes) : Operand{};
  };
  Operand runs = scratch_above(kSortTile);
  Operand halves = scratch_above(2 * kSortTile);
  const auto first_run = static_cast<i64>(std::bit_ceil(static_cast<u64>(std::min<i64>(width, kSortTile))));
  for (call.run = first_run; call.run < 2 * width; call.run *= 2) {
    const bool is_last = call.run >= width;
    call.pitch = is_last ? call.count : width;
    call.moves_values = is_last && values.kind != Operand::Kind::absent;
    const Operand sorted = is_last ? columns : runs;
    if (call.run == first_run) {
      const std::int64_t tiles = ceil_divide(rows * round_up(width, call.run), kSortTile);
      recipe.launch({"sort.cl"}, "sort_tiles", tiles, {x, sorted, values}, call);
    } else {
      const std::int64_t kept = rows * ceil_divide(width, call.run / 2) * std::min(call.run / 2, call.count);
      recipe.launch({"sort.cl"}, "merge_runs", groups_for(kept), {x, halves, sorted, values}, call);
    }
    std::swap(runs, halves);
  }
}

void write_sort(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Sort>();
  const SortCall call{.x = rows_of(spec.inputs[0]), .count = op.count, .descending = op.order == Order::descending};
  write_sorting(recipe, call, input(0), output(1), output(0));
}

/// A block format as plain elements that hold its bytes, and any other layout as it is.
Layout in_units(Layout layout) {
  if (!is_quantized(layout.dtype)) return layout;
  const DType unit = block_bytes(layout.dtype) % 2 == 0 ? DType::f16 : DType::i8;
  const auto units = [&](std::int64_t elements) { return stored_bytes(layout.dtype, elements) / block_bytes(unit); };
  for (int axis = 0; axis < layout.shape.rank() - 1; ++axis) layout.strides[axis] = units(layout.strides[axis]);
  layout.shape[-1] = units(layout.shape[-1]);
  layout.dtype = unit;
  return layout;
}

/// Repeats the indices that stand for whole rows.
Layout stretched_to(const Shape& picked, Layout layout) {
  if (layout.shape[-1] == 1) layout.strides[-1] = 0;
  layout.shape = picked;
  return layout;
}

/// For each element of the picked side, the line of `layout` along `axis` that goes with it.
View lines_for(const Shape& picked, int axis, const Layout& layout) {
  Layout starts = stretched_to(picked, layout);
  starts.strides[axis] = 0;
  View view = elements_of(starts);
  view.width = layout.shape[axis];
  view.step = layout.strides[axis];
  return view;
}

void write_gather(Recipe& recipe, const NodeSpec& spec) {
  const Shape picked = in_units(spec.outputs[0]).shape;
  const GatherCall call{lines_for(picked, spec.op.as<ops::Gather>()->axis, in_units(spec.inputs[0])),
                        elements_of(stretched_to(picked, spec.inputs[1]))};
  recipe.launch({"indexed.cl"}, "gather_elements", groups_for(picked.count()), {input(0), input(1), output(0)}, call);
}

/// Each line along `axis`, once.
View lines_of(const Layout& layout, int axis) { return lines_for(ops::with_size(layout.shape, axis, 1), axis, layout); }

/// A layout of i32 in which the lines along `axis` are dense, and follow each other.
Layout line_by_line(const Shape& shape, int axis) {
  Layout layout = dense_layout(DType::i32, ops::with_size(shape, axis, 1));
  for (int other = 0; other < shape.rank(); ++other) layout.strides[other] *= shape[axis];
  layout.strides[axis] = 1;
  layout.shape = shape;
  return layout;
}

void write_scatter(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Scatter>();
  const Layout& indices = spec.inputs[1];
  const Layout values = in_units(spec.inputs[2]);
  const Shape& picked = values.shape;
  if (picked.count() == 0) return;
  if (picked[op.axis] > std::numeric_limits<i32>::max()) {
    recipe.refuse("it cannot sort 2^31 indices or more along one axis");
    return;
  }

  const Operand turns = recipe.scratch(indices.shape.count() * kColumnBytes);
  write_sorting(recipe, {.x = lines_of(indices, op.axis), .count = picked[op.axis], .sorts_dead_rows = true}, input(1),
                turns, Operand{});
  const ScatterCall call{.destination = lines_for(picked, op.axis, in_units(spec.outputs[0])),
                         .indices = lines_for(picked, op.axis, indices),
                         .values = lines_for(picked, op.axis, values),
                         .turns = lines_for(picked, op.axis, line_by_line(indices.shape, op.axis)),
                         .inner = ops::count_of_axes(picked, op.axis + 1, picked.rank()),
                         .adds = op.adds};
  recipe.launch({"indexed.cl"}, "scatter_elements", groups_for(picked.count()), {input(1), input(2), turns, output(0)},
                call);
}

}  // namespace

Steps indexed_steps() {
  return {{ops::Sort::kName, write_sort}, {ops::Gather::kName, write_gather}, {ops::Scatter::kName, write_scatter}};
}

}  // namespace treadle::gpu
