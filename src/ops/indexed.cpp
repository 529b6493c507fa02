#include "ops/indexed.h"

#include "formats/format.h"
#include "ops/checks.h"
#include "ops/sizes_around.h"
#include "treadle/ops/shape.h"

namespace treadle::ops {

Shape picked_shape(std::string_view caller, const Layout& source, int axis, const Layout& indices) {
  require_indices(caller, "the indices", indices);
  require_rank(caller, "the indices", indices, source.shape.rank());
  const Shape picked = with_size(source.shape, axis, indices.shape[axis]);
  const bool whole_rows = picks_whole_rows(indices.shape, axis);
  require_shape(caller, "the indices' shape", indices, whole_rows ? with_size(picked, -1, 1) : picked);
  if (is_quantized(source.dtype) && !whole_rows) {
    fail<TypeError>("{}: {} is in a block format, which moves only in whole rows", caller, to_string(source));
  }
  return picked;
}

Tensor stretched(std::string_view caller, std::string_view role, const Tensor& operand, const Shape& shape) {
  bool fits = operand.rank() <= shape.rank();
  for (int axis = -operand.rank(); fits && axis < 0; ++axis) {
    fits = operand.size(axis) == 1 || operand.size(axis) == shape[axis];
  }
  if (!fits) fail<ShapeError>("{}: {} {} do not broadcast to {}", caller, role, to_string(operand), to_string(shape));
  return broadcast_to(operand, shape);
}

Tensor stretched_indices(std::string_view caller, const Tensor& indices, Shape picked, int axis) {
  if (axis < picked.rank() - 1 && (indices.rank() == 0 || indices.size(-1) == 1)) picked[-1] = 1;
  return stretched(caller, "the indices", indices, picked);
}

std::vector<std::int64_t> picked_places(std::string_view caller, const HostView& source, int axis,
                                        const HostView& indices) {
  const int rank = source.shape().rank();
  const Shape units = with_size(source.shape(), -1, source.width() / block_size(source.dtype()));
  const std::int64_t inner = count_of_axes(units, axis + 1, rank);
  const std::int64_t units_per_index = picks_whole_rows(indices.shape(), axis) ? units[-1] : 1;
  std::vector<std::int64_t> places;
  for (const double index : indices.read_all()) {
    if (index < 0 || index >= static_cast<double>(units[axis])) {
      fail<IndexError>("{}: index {} is outside [0, {})", caller, index, units[axis]);
    }
    for (std::int64_t unit = 0; unit < units_per_index; ++unit) {
      const std::int64_t own = std::ssize(places);
      const std::int64_t outer = own / inner / indices.shape()[axis];
      places.push_back((outer * units[axis] + static_cast<std::int64_t>(index)) * inner + own % inner);
    }
  }
  return places;
}

std::vector<std::byte> read_all_stored(const HostView& view) {
  std::vector<std::byte> bytes;
  for (std::int64_t row = 0; row < view.rows(); ++row) {
    const std::vector<std::byte> part = view.read_stored(row);
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return bytes;
}

void write_all_stored(const HostView& view, const std::vector<std::byte>& bytes) {
  const std::int64_t row_bytes = stored_bytes(view.dtype(), view.width());
  for (std::int64_t row = 0; row < view.rows(); ++row) {
    view.write_stored(row, std::span(bytes).subspan(row * row_bytes, row_bytes));
  }
}

}  // namespace treadle::ops
