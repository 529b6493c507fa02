#pragma once

// What the ops that go by indices have in common. Each has a `source` side, which is read or written at the indices
// along one axis, and a `picked` side, which has an element for each. The indices have the picked side's shape, or else
// a last axis of size 1, and then each stands for a whole row.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/host_view.h"
#include "treadle/tensor.h"

namespace treadle::ops {

inline bool picks_whole_rows(const Shape& indices, int axis) { return axis < indices.rank() - 1 && indices[-1] == 1; }

/// The shape of the picked side. Throws, naming the caller, if the indices do not suit the source.
Shape picked_shape(std::string_view caller, const Layout& source, int axis, const Layout& indices);

/// `operand` broadcast to `shape`. Throws ShapeError, naming the caller and the operand's role.
Tensor stretched(std::string_view caller, std::string_view role, const Tensor& operand, const Shape& shape);

/// `indices` broadcast to `picked`, but for a last axis of size 1 that stands for whole rows.
Tensor stretched_indices(std::string_view caller, const Tensor& indices, Shape picked, int axis);

// ---- For references ----

/// For each element or block of the picked side, the number of the source's that it goes with, both in row-major order.
std::vector<std::int64_t> picked_places(std::string_view caller, const HostView& source, int axis,
                                        const HostView& indices);

std::vector<std::byte> read_all_stored(const HostView& view);
void write_all_stored(const HostView& view, const std::vector<std::byte>& bytes);

}  // namespace treadle::ops
