#include "conformance/inputs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "conformance/elements.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle::conformance {
namespace {

Strides strides_of(View view, DType dtype, const Shape& shape) {
  const int rank = shape.rank();
  const bool blocks = is_quantized(dtype);
  std::vector<int> innermost_first(rank);
  for (int i = 0; i < rank; ++i) innermost_first[i] = rank - 1 - i;
  if (view == View::transposed) std::reverse(innermost_first.begin() + (blocks ? 1 : 0), innermost_first.end());

  Strides strides = shape;
  std::int64_t stride = 1;
  for (const int axis : innermost_first) {
    if (view == View::stepped && axis == rank - (blocks ? 2 : 1)) stride *= 2;
    strides[axis] = stride;
    const std::int64_t padding = axis == rank - 1 ? 3 * block_size(dtype) : 1;
    stride *= shape[axis] + (view == View::padded ? padding : 0);
  }
  return strides;
}

}  // namespace

Tensor encoded(std::span<const float> values, const Shape& shape, DType dtype) {
  std::vector<std::byte> bytes(stored_bytes(dtype, shape.count()));
  if (!bytes.empty()) format_of(dtype).encode(values.data(), bytes.data(), shape.count());
  return from_bytes(bytes, shape, dtype, reference());
}

Tensor floats(Random& random, const Shape& shape, DType dtype, double spread, double mean) {
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(mean + spread * random.bell());
  return encoded(values, shape, dtype);
}

Tensor integers(Random& random, const Shape& shape, std::int64_t low, std::int64_t high, DType dtype) {
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(random.integer(low, high));
  return encoded(values, shape, dtype);
}

Tensor row_limit(std::int64_t rows) {
  return from_values(std::array{static_cast<std::int32_t>(rows)}, {1}, reference());
}

Tensor with_poisoned_rows(const Tensor& x, std::int64_t live) {
  std::vector<std::byte> bytes = bytes_of(x);
  if (live < x.size(0)) std::fill(bytes.begin() + std::ssize(bytes) / x.size(0) * live, bytes.end(), kPoison);
  return from_bytes(bytes, x.shape(), x.dtype(), reference());
}

std::string_view name(View view) {
  constexpr std::array kNames = {"dense", "padded", "stepped", "transposed", "broadcast", "splat"};
  return kNames.at(static_cast<std::size_t>(view));
}

Tensor viewed(const Tensor& x, View view) {
  if (view == View::dense || x.rank() == 0 || x.count() == 0) return x;
  TensorData data = x.data();
  data.layout.strides = strides_of(view, x.dtype(), x.shape());
  data.offset = view == View::padded ? block_bytes(x.dtype()) : 0;

  std::vector<std::byte> buffer(2 * data.offset + extent_bytes(data.layout), kPoison);
  const std::vector<std::byte> bytes = bytes_of(x);
  auto next = bytes.begin();
  for_each_run(data.layout, [&](std::int64_t offset, std::int64_t size) {
    std::copy_n(next, size, buffer.begin() + data.offset + offset);
    next += size;
  });
  data.buffer = reference().allocate(std::ssize(buffer), MemoryUse::whole);
  reference().upload(buffer, {data.buffer.get(), 0});

  if (view == View::broadcast) data.layout.strides[0] = 0;
  if (view == View::splat) data.layout.strides[-1] = 0;
  return Tensor(std::move(data));
}

}  // namespace treadle::conformance
