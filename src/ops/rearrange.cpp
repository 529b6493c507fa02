// The ops that only put elements in other places. All are made of views, copies and lookups, and so need no kernel and
// no gradient rule.

#include <algorithm>
#include <optional>

#include "base/sizes.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/sizes_around.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/index.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

using ops::checked_axis;
using ops::count_of_axes;
using ops::with_size;

/// The shape of `x` with another size along `axis`, which is absent if working it out overflowed.
Shape resized(std::string_view op, const Tensor& x, int axis, std::optional<std::int64_t> size) {
  if (!size) fail<ShapeError>("{}: axis {} of {} would grow too long", op, axis, to_string(x));
  return with_size(x.shape(), axis, *size);
}

/// Checks that the parts differ in nothing but the size of `free_axis`, if there is one.
void require_alike(std::string_view op, const std::vector<Tensor>& parts, std::optional<int> free_axis) {
  const Tensor& first = parts.front();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Tensor& part = parts[i];
    const auto both = [&] {
      return fmt::format("part 0 is {} and part {} is {}", to_string(first), i, to_string(part));
    };
    if (&part.device() != &first.device()) fail<DeviceError>("{}: {}, on another device", op, both());
    if (part.dtype() != first.dtype()) fail<TypeError>("{}: the types differ: {}", op, both());
    Shape shape = part.shape();
    if (free_axis && part.rank() == first.rank()) shape[*free_axis] = first.size(*free_axis);
    if (shape != first.shape()) fail<ShapeError>("{}: the shapes do not fit: {}", op, both());
  }
}

/// `x` with each run of its axes from `first_repeated` on repeated `count` times, which lengthens `axis`.
Tensor repeat_runs(std::string_view op, const Tensor& x, int axis, int first_repeated, std::int64_t count) {
  if (count < 0) fail<ShapeError>("{}: axis {} of {} cannot be repeated {} times", op, axis, to_string(x), count);
  const Tensor result = empty(resized(op, x, axis, checked_multiply(x.size(axis), count)), x.dtype(), x.device());
  const std::int64_t runs = count_of_axes(x.shape(), 0, first_repeated);
  const std::int64_t length = count_of_axes(x.shape(), first_repeated, x.rank());
  copy(reshape(x, {runs, 1, length}), reshape(result, {runs, count, length}));
  return result;
}

/// Elements along the last axis of a block format cannot move alone.
void require_movable(std::string_view op, const Tensor& x, int axis, std::int64_t places) {
  if (axis < x.rank() - 1 || places % block_size(x.dtype()) == 0) return;
  fail<ShapeError>("{}: the last axis of {} moves only in whole blocks of {}", op, to_string(x), block_size(x.dtype()));
}

Tensor triangle(std::string_view op, const Tensor& x, bool lower, std::int64_t diagonal, double fill) {
  ops::require_least_rank(op, "the input", x.data().layout, 2);
  if (is_quantized(x.dtype())) fail<TypeError>("{}: {} is in a block format", op, to_string(x));
  const auto counting = [&](std::int64_t first, std::int64_t count) {
    return arange(static_cast<double>(first), static_cast<double>(first + count), 1, DType::i64, x.device());
  };
  const Tensor edge = unsqueeze(counting(std::clamp(diagonal, -x.size(-2), x.size(-1)), x.size(-2)), 1);
  const Tensor columns = counting(0, x.size(-1));
  return where(lower ? columns <= edge : columns >= edge, x, fill);
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail<ValueError>("concat: there are no parts");
  const Tensor& first = parts.front();
  const int along = checked_axis("concat", first.shape(), axis);
  require_alike("concat", parts, along);
  Shape shape = with_size(first.shape(), along, 0);
  for (const Tensor& part : parts) shape = resized("concat", first, along, checked_add(shape[along], part.size(along)));

  const Tensor result = empty(shape, first.dtype(), first.device());
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    copy(part, slice(result, along, start, start + part.size(along)));
    start += part.size(along);
  }
  return result;
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail<ValueError>("stack: there are no parts");
  const Tensor& first = parts.front();
  const int along = ops::checked_new_axis("stack", first.shape(), axis);
  require_alike("stack", parts, std::nullopt);
  if (along == first.rank()) require_movable("stack", first, along, 1);
  const Tensor result =
      empty(ops::with_new_axis(first.shape(), along, std::ssize(parts)), first.dtype(), first.device());
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) copy(parts[i], select(result, along, i));
  return result;
}

Tensor tile(const Tensor& x, const Shape& counts) {
  Tensor result = x;
  while (result.rank() < counts.rank()) result = unsqueeze(result, 0);
  bool is_copied = false;
  // One axis at a time, since a tensor may have too few axes to spare one for each count.
  for (int from_end = -1; from_end >= -counts.rank(); --from_end) {
    if (counts[from_end] == 1) continue;
    const int axis = result.rank() + from_end;
    result = repeat_runs("tile", result, axis, axis, counts[from_end]);
    is_copied = true;
  }
  return is_copied ? result : clone(result);
}

Tensor repeat(const Tensor& x, std::int64_t count, int axis) {
  const int along = checked_axis("repeat", x.shape(), axis);
  require_movable("repeat", x, along, 1);
  return repeat_runs("repeat", x, along, along + 1, count);
}

Tensor roll(const Tensor& x, std::int64_t shift, int axis) {
  const int along = checked_axis("roll", x.shape(), axis);
  require_movable("roll", x, along, shift);
  const std::int64_t size = x.size(along);
  const std::int64_t remainder = size == 0 ? 0 : shift % size;
  const std::int64_t cut = remainder > 0 ? size - remainder : -remainder;
  return concat({slice(x, along, cut, size), slice(x, along, 0, cut)}, along);
}

Tensor flip(const Tensor& x, int axis) {
  const int along = checked_axis("flip", x.shape(), axis);
  require_movable("flip", x, along, 1);
  return index_select(x, along, arange(static_cast<double>(x.size(along) - 1), -1, -1, DType::i64, x.device()));
}

Tensor pad(const Tensor& x, int axis, std::int64_t before, std::int64_t after, Padding padding, double value) {
  const int along = checked_axis("pad", x.shape(), axis);
  const std::int64_t size = x.size(along);
  const std::int64_t most = std::max(before, after);
  if (before < 0 || after < 0 || (most > 0 && padding == Padding::reflect && most >= size) ||
      (most > 0 && padding == Padding::edge && size == 0)) {
    fail<ShapeError>("pad: axis {} of {} cannot be padded in this way by {} and {}", axis, to_string(x), before, after);
  }
  const std::optional<std::int64_t> added = checked_add(before, after);
  resized("pad", x, along, added ? checked_add(size, *added) : added);
  for (const std::int64_t count : {before, after}) {
    require_movable("pad", x, along, padding == Padding::constant ? count : 1);
  }

  const auto margin = [&](std::int64_t count, bool is_before) {
    const Shape shape = with_size(x.shape(), along, count);
    if (padding == Padding::constant) {
      const Tensor filler = full({}, value, is_quantized(x.dtype()) ? DType::f32 : x.dtype(), x.device());
      return cast(broadcast_to(filler, shape), x.dtype());
    }
    const std::int64_t end = is_before ? 0 : size - 1;
    if (padding == Padding::edge) return broadcast_to(slice(x, along, end, end + 1), shape);
    return flip(is_before ? slice(x, along, 1, count + 1) : slice(x, along, end - count, end), along);
  };
  std::vector<Tensor> parts;
  if (before > 0) parts.push_back(margin(before, true));
  parts.push_back(x);
  if (after > 0) parts.push_back(margin(after, false));
  return concat(parts, along);
}

Tensor tril(const Tensor& x, std::int64_t diagonal, double fill) { return triangle("tril", x, true, diagonal, fill); }
Tensor triu(const Tensor& x, std::int64_t diagonal, double fill) { return triangle("triu", x, false, diagonal, fill); }

}  // namespace treadle
