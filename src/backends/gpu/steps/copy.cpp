// Copies of all kinds: between views, types and layouts, and of chosen rows.

#include "ops/copy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "backends/gpu/calls/copy.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/decode.h"
#include "backends/gpu/steps/weight.h"
#include "backends/gpu/views.h"
#include "formats/table_levels.h"
#include "ops/take_rows.h"

namespace treadle::gpu {
namespace {

/// One end of a copy.
struct Side {
  Layout layout;
  Operand operand;
};

/// Which rows are copied.
enum class Rows : std::uint8_t { all, live };

/// The axis along which elements lie closest, of those that fill a good part of a tile. Negative if there is none.
int compact_axis(const Layout& layout) {
  int found = -1;
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    if (layout.shape[axis] == 1 || layout.strides[axis] == 0) continue;
    if (found < 0 || layout.strides[axis] < layout.strides[found]) found = axis;
  }
  return found >= 0 && layout.shape[found] >= kTransposedTile / 2 ? found : -1;
}

Planes planes_of(Layout layout, int down, int across) {
  layout.shape[down] = layout.shape[across] = 1;
  return {elements_of(layout), layout.strides[down], layout.strides[across]};
}

void copy_elements(Recipe& recipe, const Side& from, const Side& to, Rows rows) {
  const int down = compact_axis(from.layout);
  const int across = compact_axis(to.layout);
  const bool are_floats = is_float(from.layout.dtype) && is_float(to.layout.dtype);
  if (rows == Rows::all && are_floats && down >= 0 && across >= 0 && down != across) {
    const TransposeCall call{planes_of(from.layout, down, across), planes_of(to.layout, down, across),
                             to.layout.shape[down], to.layout.shape[across]};
    const std::int64_t tiles = ceil_divide(call.rows, kTransposedTile) * ceil_divide(call.columns, kTransposedTile);
    recipe.launch({"copy.cl"}, "transpose_floats", call.source.starts.rows * tiles, {from.operand, to.operand}, call);
  } else {
    const CopyCall call{elements_of(from.layout), elements_of(to.layout), rows == Rows::all};
    recipe.launch({"copy.cl"}, "copy_elements", groups_for(call.source.rows), {from.operand, to.operand}, call);
  }
}

/// The bytes of blocks as elements of the widest type that their alignment allows.
Side as_elements(Side side) {
  Layout& layout = side.layout;
  const std::int64_t size = block_size(layout.dtype);
  const std::int64_t bytes = block_bytes(layout.dtype);
  layout.dtype = bytes % 4 == 0 ? DType::i32 : (bytes % 2 == 0 ? DType::f16 : DType::i8);
  const std::int64_t parts = bytes / block_bytes(layout.dtype);
  layout.shape[-1] = layout.shape[-1] / size * parts;
  for (int axis = 0; axis + 1 < layout.shape.rank(); ++axis) layout.strides[axis] = layout.strides[axis] / size * parts;
  return side;
}

/// To floats.
void take(Recipe& recipe, const Side& table, Operand indices, Operand destination, const TakeCall& call) {
  const DType dtype = table.layout.dtype;
  const std::int64_t count = call.destination.rows * call.destination.width;
  if (is_quantized(dtype)) {
    recipe.launch(weight_variant(table.layout, recipe.target(), 0), "take_blocks", groups_for(count / 4),
                  {table.operand, add_codebook(recipe, dtype), indices, destination}, call);
  } else {
    recipe.launch({"copy.cl"}, "take_elements", groups_for(count), {table.operand, indices, destination}, call);
  }
}

void decode(Recipe& recipe, const Side& from, const Side& to, Rows rows) {
  take(recipe, from, {}, to.operand,
       {.table = weight_of(from.layout, recipe.target()),
        .destination = rows_of(to.layout),
        .ignores_live_rows = rows == Rows::all});
}

Operand add_cells(Recipe& recipe, const LevelTable& table) {
  LevelCells cells{};
  for (int cell = 0; cell < kLevelCells; ++cell) {
    const lanes::Floats start = lanes::splat(static_cast<float>(2 * cell - kLevelCells) / 4);
    cells.levels[cell] = table.level(start)[0];
    cells.codes[cell] = table.code(start)[0];
  }
  return recipe.table(std::as_bytes(std::span(&cells, 1)));
}

/// Whether encode.cl writes this block format.
bool has_encoder(DType dtype) {
  using enum DType;
  return std::ranges::count(std::array{q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, mxfp4}, dtype) > 0;
}

/// From floats.
void encode(Recipe& recipe, const Side& from, const Side& to) {
  const DType dtype = to.layout.dtype;
  const Search& search = iq4_search();
  const EncodeCall call{rows_of(from.layout), rows_of(to.layout),   static_cast<i32>(block_bytes(dtype)),
                        search.starts,        search.levels.lowest, search.levels.highest,
                        search.emphasis,      search.inner,         search.outer};
  Operand cells;
  if (dtype == DType::iq4_nl) cells = add_cells(recipe, *search.levels.table);
  if (dtype == DType::mxfp4) cells = add_cells(recipe, mxfp4_levels());
  recipe.launch({"encode.cl"}, "encode_blocks", groups_for(to.layout.shape.count() / block_size(dtype)),
                {from.operand, cells, to.operand}, call);
}

/// Neither side is packed.
void convert(Recipe& recipe, const Side& from, const Side& to, Rows rows) {
  const DType source_type = from.layout.dtype;
  const DType type = to.layout.dtype;
  if (source_type == type && is_dense(from.layout) && is_dense(to.layout) && rows == Rows::all) {
    recipe.copy(from.operand, to.operand, extent_bytes(from.layout));
  } else if (!is_quantized(source_type) && !is_quantized(type)) {
    copy_elements(recipe, from, to, rows);
  } else if (source_type == type) {
    copy_elements(recipe, as_elements(from), as_elements(to), rows);
  } else if (is_float(type)) {
    decode(recipe, from, to, rows);
  } else if (is_float(source_type)) {
    encode(recipe, from, to);
  } else {
    const Layout floats = dense_layout(DType::f32, from.layout.shape);
    const Side between{floats, recipe.scratch(extent_bytes(floats))};
    convert(recipe, from, between, rows);
    convert(recipe, between, to, rows);
  }
}

void repack(Recipe& recipe, const Layout& layout, bool to_panels) {
  const DType dtype = layout.dtype;
  const RepackCall call{row_count(layout),
                        layout.shape[-1] / block_size(dtype),
                        lone_scales_offset(dtype, layout.shape),
                        static_cast<i32>(block_bytes(dtype)),
                        static_cast<i32>(words_start(dtype)),
                        to_panels};
  recipe.launch({"copy.cl"}, "repack_blocks", groups_for(call.rows * call.blocks_in_row), {input(0), output(0)}, call);
}

void write_copy(Recipe& recipe, const NodeSpec& spec) {
  const Layout& source = spec.inputs[0];
  const Layout& destination = spec.outputs[0];
  const bool has_blocks = is_quantized(source.dtype) || is_quantized(destination.dtype);
  if (source.dtype != destination.dtype && is_quantized(destination.dtype) && !has_encoder(destination.dtype)) {
    const std::int64_t size = block_size(destination.dtype);
    recipe.refuse(size > 32 ? fmt::format("it has no encoder for blocks of {}", size)
                            : "it has no encoder for this format");
  } else if (has_blocks && spec.has_live_rows && source.shape.rank() == 1) {
    recipe.refuse("its live rows would cut blocks");
  } else if (is_in_panels(source, recipe.target()) || is_in_panels(destination, recipe.target())) {
    repack(recipe, source, destination.packed);
  } else {
    convert(recipe, {unpacked(source), input(0)}, {unpacked(destination), output(0)},
            spec.has_live_rows ? Rows::live : Rows::all);
  }
}

void write_take_rows(Recipe& recipe, const NodeSpec& spec) {
  const Layout& table = spec.inputs[0];
  const Layout& indices = spec.inputs[1];
  take(recipe, {table, input(0)}, input(1), output(0),
       {.table = weight_of(table, recipe.target()),
        .indices = elements_of(indices),
        .destination = rows_of(spec.outputs[0]),
        .choices = table.shape[-2],
        .taken = table.shape.rank() > 2 ? indices.shape[-1] : indices.shape.count()});
}

}  // namespace

void write_decode(Recipe& recipe, const Layout& weight, Operand source, Operand destination) {
  const Side to{dense_layout(DType::f32, weight.shape), destination};
  if (is_quantized(weight.dtype)) {
    decode(recipe, {weight, source}, to, Rows::all);
  } else {
    convert(recipe, {unpacked(weight), source}, to, Rows::all);
  }
}

Steps copy_steps() { return {{ops::Copy::kName, write_copy}, {ops::TakeRows::kName, write_take_rows}}; }

}  // namespace treadle::gpu
