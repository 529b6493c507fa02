#include "core/host_view.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "formats/format.h"

namespace treadle {
namespace {

// Wide integers do not go through the formats' float32, which would round them.
template <class Integer>
std::vector<double> read_integers(std::span<const std::byte> bytes) {
  std::vector<double> values(bytes.size() / sizeof(Integer));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Integer value = 0;
    std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
    values[i] = static_cast<double>(value);
  }
  return values;
}

template <class Integer>
void write_integers(std::span<const double> values, std::span<std::byte> bytes) {
  using Limits = std::numeric_limits<Integer>;
  for (std::size_t i = 0; i < values.size(); ++i) {
    Integer value = 0;
    if (values[i] >= static_cast<double>(Limits::max())) {
      value = Limits::max();
    } else if (!std::isnan(values[i])) {
      value = static_cast<Integer>(std::max(values[i], static_cast<double>(Limits::min())));
    }
    std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
  }
}

}  // namespace

std::vector<std::byte> HostView::read_stored(std::int64_t row) const {
  std::vector<std::byte> bytes(stored_bytes(dtype(), width()));
  const std::int64_t unit = block_bytes(dtype());
  const std::int64_t stride = column_stride(layout_);
  const std::byte* source = data_ + row_offset(layout_, row);
  for (std::int64_t at = 0; at < std::ssize(bytes); at += unit) std::memcpy(&bytes[at], source + at * stride, unit);
  return bytes;
}

void HostView::write_stored(std::int64_t row, std::span<const std::byte> bytes) const {
  const std::int64_t unit = block_bytes(dtype());
  const std::int64_t stride = column_stride(layout_);
  std::byte* destination = data_ + row_offset(layout_, row);
  for (std::int64_t at = 0; at < std::ssize(bytes); at += unit)
    std::memcpy(destination + at * stride, &bytes[at], unit);
}

std::vector<double> HostView::read(std::int64_t row) const {
  const std::vector<std::byte> bytes = read_stored(row);
  if (dtype() == DType::i32) return read_integers<std::int32_t>(bytes);
  if (dtype() == DType::i64) return read_integers<std::int64_t>(bytes);
  std::vector<float> values(width());
  format_of(dtype()).decode(bytes.data(), values.data(), width());
  return {values.begin(), values.end()};
}

std::vector<double> HostView::read_all() const {
  std::vector<double> values;
  for (std::int64_t row = 0; row < rows(); ++row) {
    const std::vector<double> part = read(row);
    values.insert(values.end(), part.begin(), part.end());
  }
  return values;
}

void HostView::write(std::int64_t row, std::span<const double> values) const {
  std::vector<std::byte> bytes(stored_bytes(dtype(), width()));
  if (dtype() == DType::i32) {
    write_integers<std::int32_t>(values, bytes);
  } else if (dtype() == DType::i64) {
    write_integers<std::int64_t>(values, bytes);
  } else {
    const std::vector<float> floats(values.begin(), values.end());
    format_of(dtype()).encode(floats.data(), bytes.data(), width());
  }
  write_stored(row, bytes);
}

}  // namespace treadle
