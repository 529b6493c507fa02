#include "autograd/adjoints.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/tensor_data.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

std::int64_t buffer_elements(const Tensor& value) {
  return value.is_packed() ? value.count() : value.data().buffer->bytes() / block_bytes(value.dtype());
}

/// Only a broadcast view reaches an element twice.
bool fills_buffer(const Tensor& value) { return value.count() == buffer_elements(value); }

/// The axes of `value`, from the outermost in memory to the innermost.
Shape storage_order(const Tensor& value) {
  std::vector<std::int64_t> axes(value.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!value.is_contiguous()) {
    std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return value.strides()[axis]; });
  }
  return Shape(axes);
}

/// `elements`, which are in the order of the buffer that `value` fills, arranged as `value` is.
Tensor arranged_as(const Tensor& value, const Tensor& elements) {
  const Shape order = storage_order(value);
  Shape stored = order;
  Shape inverse = order;
  for (int place = 0; place < order.rank(); ++place) {
    const auto axis = static_cast<int>(order[place]);
    stored[place] = value.shape()[axis];
    inverse[axis] = place;
  }
  return permute(reshape(elements, stored), inverse);
}

}  // namespace

void Adjoints::add(const Tensor& value, Tensor gradient) {
  if (value.count() == 0) return;
  Tensor once = value;
  for (int axis = 0; axis < value.rank() && !value.is_packed(); ++axis) {
    if (value.size(axis) == 1 || value.strides()[axis] != 0) continue;
    // In f32, so that a narrow type is rounded once.
    gradient = sum(cast(gradient, DType::f32), axis, true);
    once = slice(once, axis, 0, 1);
  }
  gradient = cast(gradient, value.dtype());

  if (!fills_buffer(once)) {
    const Tensor so_far = part(once);
    copy(so_far + to(gradient, so_far.device()), so_far);
    return;
  }
  const Tensor elements = permute(gradient, storage_order(once));
  Adjoint& adjoint = adjoints_[value.data().buffer];
  const Tensor& so_far = adjoint.elements;
  adjoint = so_far ? Adjoint{so_far + reshape(to(elements, so_far.device()), so_far.shape()), true} : Adjoint{elements};
}

Tensor Adjoints::read(const Tensor& value) {
  const auto found = adjoints_.find(value.data().buffer);
  if (found == adjoints_.end() || value.count() == 0) return {};
  return to(fills_buffer(value) ? arranged_as(value, found->second.elements) : part(value), value.device());
}

Tensor Adjoints::take(const Tensor& value) {
  Tensor gradient = read(value);
  if (!gradient) return gradient;
  if (fills_buffer(value)) {
    adjoints_.erase(value.data().buffer);
    return gradient;
  }
  gradient = clone(gradient);
  const Tensor rest = part(value);
  copy(zeros({}, rest.dtype(), rest.device()), rest);
  return gradient;
}

Tensor Adjoints::part(const Tensor& value) {
  Adjoint& adjoint = adjoints_[value.data().buffer];
  if (!adjoint.elements) {
    adjoint = {zeros({buffer_elements(value)}, value.dtype(), value.device()), true};
  } else if (!adjoint.owned) {
    adjoint = {clone(adjoint.elements), true};
  }
  const TensorData& whole = adjoint.elements.data();
  return Tensor({whole.device, whole.buffer, value.data().offset, value.data().layout});
}

}  // namespace treadle
