#include "conformance/elements.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "core/device.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "treadle/ops/data.h"

namespace treadle::conformance {
namespace {

template <class Stored>
std::vector<double> widen(std::span<const std::byte> bytes) {
  std::vector<double> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored value{};
    std::memcpy(&value, &bytes[i * sizeof(Stored)], sizeof(Stored));
    values[i] = static_cast<double>(value);
  }
  return values;
}

std::vector<std::byte> whole_buffer(const Tensor& x) {
  std::vector<std::byte> bytes(x.data().buffer->bytes());
  x.device().download({x.data().buffer.get(), 0}, bytes);
  return bytes;
}

}  // namespace

Device& reference() {
  static Device& device = open_device("reference");
  return device;
}

void for_each_run(const Layout& layout, const std::function<void(std::int64_t, std::int64_t)>& visit) {
  if (layout.shape.count() == 0) return;
  if (layout.packed || is_dense(layout)) {
    visit(0, extent_bytes(layout));
    return;
  }
  const std::int64_t width = row_width(layout);
  const std::int64_t unit = block_bytes(layout.dtype);
  for (std::int64_t row = 0; row < row_count(layout); ++row) {
    const std::int64_t start = row_offset(layout, row);
    if (layout.strides[-1] == 1) {
      visit(start, stored_bytes(layout.dtype, width));
    } else {
      for (std::int64_t column = 0; column < width; ++column) visit(start + column * layout.strides[-1] * unit, unit);
    }
  }
}

std::vector<std::byte> bytes_of(const Tensor& x) {
  const Tensor plain = x.is_packed() ? contiguous(x) : x;
  const std::vector<std::byte> buffer = whole_buffer(plain);
  std::vector<std::byte> bytes(stored_bytes(x.dtype(), x.count()));
  const std::int64_t start = plain.data().offset;
  auto next = bytes.begin();
  for_each_run(plain.data().layout, [&](std::int64_t offset, std::int64_t size) {
    next = std::copy_n(buffer.begin() + start + offset, size, next);
  });
  return bytes;
}

std::vector<double> values_of(const Tensor& x) {
  const std::vector<std::byte> bytes = bytes_of(x);
  if (x.dtype() == DType::i32) return widen<std::int32_t>(bytes);
  if (x.dtype() == DType::i64) return widen<std::int64_t>(bytes);
  std::vector<float> values(x.count());
  if (!values.empty()) format_of(x.dtype()).decode(bytes.data(), values.data(), x.count());
  return {values.begin(), values.end()};
}

std::int64_t live_elements(const Tensor& x) {
  const Tensor& live_rows = x.data().live_rows;
  if (!live_rows || x.count() == 0) return x.count();
  return x.count() / x.size(0) * static_cast<std::int64_t>(values_of(live_rows).front());
}

Tensor replica(const Tensor& x, Device& device) {
  TensorData data = x.data();
  data.device = &device;
  data.buffer = device.allocate(x.data().buffer->bytes(), MemoryUse::whole);
  device.upload(whole_buffer(x), {data.buffer.get(), 0});
  return Tensor(std::move(data));
}

Tensor packed_replica(const Tensor& x) {
  return copy(x, allocate(packed_layout(x.dtype(), x.shape(), x.device()), x.device()));
}

}  // namespace treadle::conformance
