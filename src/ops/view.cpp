#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "ops/checks.h"
#include "ops/sizes_around.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

/// The signature of a view of input 0 that starts `offset` elements in.
Signature view(std::string_view op, const Layout& x, const Shape& shape, const Strides& strides,
               std::int64_t offset = 0) {
  const Layout layout{x.dtype, shape, strides};
  const bool is_empty = shape.count() == 0;
  const std::int64_t block = block_size(x.dtype);
  if (block > 1 && (row_width(layout) % block != 0 || (!is_empty && (strides[-1] != 1 || offset % block != 0)))) {
    fail<ShapeError>("{}: a view of {} must keep its last axis in whole, contiguous blocks of {}", op, to_string(x),
                     block);
  }
  return {{Result::view(0, layout, is_empty ? 0 : stored_bytes(x.dtype, offset))}};
}

/// Strides that lay `shape` over the elements of `x` in the same order, if there are any.
std::optional<Strides> strides_for(const Layout& x, const Shape& shape) {
  Strides strides = dense_layout(x.dtype, shape).strides;
  if (is_dense(x)) return strides;
  // From the inside out, each new axis is cut from a run of `left` evenly spaced elements, which takes in old axes
  // for as long as they continue it.
  int old_axis = x.shape.rank() - 1;
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (; left % shape[axis] != 0; --old_axis) {
      if (x.shape[old_axis] == 1) continue;
      if (left == 1) stride = x.strides[old_axis];
      if (x.strides[old_axis] != stride * left) return std::nullopt;
      left *= x.shape[old_axis];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  Signature infer(Layouts inputs) const {
    const std::optional<Strides> strides = strides_for(inputs[0], shape);
    if (!strides) fail<TypeError>("reshape: {} cannot be viewed as {}", to_string(inputs[0]), to_string(shape));
    return view(kName, inputs[0], shape, *strides);
  }
};

struct Permute {
  static constexpr std::string_view kName = "permute";
  Shape axes;

  Signature infer(Layouts inputs) const {
    const Layout& x = inputs[0];
    Shape shape;
    Strides strides;
    std::array<bool, kMaxRank> taken{};
    for (const std::int64_t given : axes) {
      const int axis = checked_axis(kName, x.shape, given);
      if (std::exchange(taken[axis], true)) break;
      shape.push_back(x.shape[axis]);
      strides.push_back(x.strides[axis]);
    }
    if (shape.rank() != x.shape.rank() || axes.rank() != x.shape.rank()) {
      fail<ShapeError>("permute: {} does not name each axis of {} once", to_string(axes), to_string(x.shape));
    }
    return view(kName, x, shape, strides);
  }
};

struct Slice {
  static constexpr std::string_view kName = "slice";
  int axis;
  std::int64_t start;
  std::int64_t stop;
  std::int64_t step;

  Signature infer(Layouts inputs) const {
    const Layout& x = inputs[0];
    const int cut = checked_axis(kName, x.shape, axis);
    if (start < 0 || start > stop || stop > x.shape[cut] || step < 1) {
      fail<ShapeError>("slice: {}:{}:{} does not lie within axis {} of {}", start, stop, step, axis,
                       to_string(x.shape));
    }
    Shape shape = x.shape;
    Strides strides = x.strides;
    shape[cut] = start == stop ? 0 : (stop - start - 1) / step + 1;
    if (shape[cut] > 1) strides[cut] *= step;
    return view(kName, x, shape, strides, start * x.strides[cut]);
  }
};

struct Broadcast {
  static constexpr std::string_view kName = "broadcast_to";
  Shape shape;

  Signature infer(Layouts inputs) const {
    const Layout& x = inputs[0];
    bool fits = x.shape.rank() <= shape.rank();
    Strides strides = shape;
    for (int axis = -1; axis >= -shape.rank(); --axis) {
      const bool exists = axis >= -x.shape.rank();
      const bool kept = exists && x.shape[axis] == shape[axis];
      fits = fits && (kept || !exists || x.shape[axis] == 1);
      strides[axis] = kept ? x.strides[axis] : 0;
    }
    if (!fits) fail<ShapeError>("broadcast_to: {} does not broadcast to {}", to_string(x.shape), to_string(shape));
    return view(kName, x, shape, strides);
  }
};

struct Select {
  static constexpr std::string_view kName = "select";
  int axis;
  std::int64_t index;

  Signature infer(Layouts inputs) const {
    const Layout& x = inputs[0];
    const int cut = checked_axis(kName, x.shape, axis);
    if (index < -x.shape[cut] || index >= x.shape[cut]) {
      fail<IndexError>("select: axis {} of {} has no index {}", axis, to_string(x.shape), index);
    }
    return view(kName, x, without_axis(x.shape, cut), without_axis(x.strides, cut),
                (index < 0 ? index + x.shape[cut] : index) * x.strides[cut]);
  }
};

struct Unsqueeze {
  static constexpr std::string_view kName = "unsqueeze";
  int axis;

  Signature infer(Layouts inputs) const {
    const Layout& x = inputs[0];
    const int place = checked_new_axis(kName, x.shape, axis);
    const std::int64_t stride = place == x.shape.rank() ? 1 : x.strides[place] * x.shape[place];
    return view(kName, x, with_new_axis(x.shape, place, 1), with_new_axis(x.strides, place, stride));
  }
};

/// `shape` with its -1, if it has one, replaced so that it has the elements of `x`.
Shape completed(Shape shape, const Tensor& x) {
  const Shape given = shape;
  if (const auto* unknown = std::ranges::find(given, -1); unknown != given.end()) {
    std::int64_t& size = shape[static_cast<int>(unknown - given.begin())];
    size = 1;
    if (shape.count() == 0) fail<ShapeError>("reshape: the -1 in {} could be any size", to_string(given));
    size = x.count() / shape.count();
  }
  if (shape.count() != x.count()) {
    fail<ShapeError>("reshape: {} has {} elements, which do not fill {}", to_string(x.shape()), x.count(),
                     to_string(given));
  }
  return shape;
}

}  // namespace
}  // namespace ops

Tensor reshape(const Tensor& x, const Shape& shape) {
  const ops::Reshape op{ops::completed(shape, x)};
  const bool viewable = x.is_packed() || ops::strides_for(x.data().layout, op.shape);
  return apply(op, {viewable ? x : contiguous(x)});
}

Tensor permute(const Tensor& x, const Shape& axes) { return apply(ops::Permute{axes}, {x}); }

Tensor transpose(const Tensor& x, int first, int second) {
  Shape axes;
  for (int axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  std::swap(axes[ops::checked_axis("transpose", x.shape(), first)],
            axes[ops::checked_axis("transpose", x.shape(), second)]);
  return permute(x, axes);
}

Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  return apply(ops::Slice{axis, start, stop, step}, {x});
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : apply(ops::Broadcast{shape}, {x});
}

Tensor select(const Tensor& x, int axis, std::int64_t index) { return apply(ops::Select{axis, index}, {x}); }

Tensor unsqueeze(const Tensor& x, int axis) { return apply(ops::Unsqueeze{axis}, {x}); }

Tensor squeeze(const Tensor& x, int axis) {
  if (x.shape()[ops::checked_axis("squeeze", x.shape(), axis)] != 1) {
    fail<ShapeError>("squeeze: axis {} of {} is not of size 1", axis, to_string(x.shape()));
  }
  return select(x, axis, 0);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& sizes, int axis) {
  const std::int64_t whole = x.shape()[ops::checked_axis("split", x.shape(), axis)];
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > whole - start) break;
    parts.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != whole) {
    fail<ShapeError>("split: the sizes [{}] do not divide up axis {} of {}", fmt::join(sizes, ", "), axis,
                     to_string(x.shape()));
  }
  return parts;
}

}  // namespace treadle
