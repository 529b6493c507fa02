#include "compile/overlaps.h"

#include <algorithm>

#include "core/tensor_data.h"

namespace treadle {

Overlaps::Overlaps(std::size_t capacity) {
  starts_.reserve(capacity);
  ends_.reserve(capacity);
}

Overlaps::Point Overlaps::point(const Tensor& tensor, std::int64_t offset) {
  const Buffer* buffer = tensor.data().buffer.get();
  const auto host = reinterpret_cast<std::uintptr_t>(buffer->host());
  return {host != 0 ? 0 : reinterpret_cast<std::uintptr_t>(buffer), host + tensor.data().offset + offset};
}

void Overlaps::assign(std::span<const Tensor> tensors) {
  starts_.clear();
  ends_.clear();
  for (const Tensor& tensor : tensors) {
    const std::int64_t bytes = extent_bytes(tensor.data().layout);
    if (bytes == 0) continue;
    starts_.push_back(point(tensor, 0));
    ends_.push_back(point(tensor, bytes));
  }
  std::ranges::sort(starts_);
  std::ranges::sort(ends_);
}

std::int64_t Overlaps::count(const Tensor& tensor) const {
  const std::int64_t bytes = extent_bytes(tensor.data().layout);
  if (bytes == 0) return 0;
  const std::int64_t start_before_its_end = std::ranges::lower_bound(starts_, point(tensor, bytes)) - starts_.begin();
  const std::int64_t end_by_its_start = std::ranges::upper_bound(ends_, point(tensor, 0)) - ends_.begin();
  return start_before_its_end - end_by_its_start;
}

}  // namespace treadle
