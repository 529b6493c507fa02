#include "engine/input_lists.h"

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "base/sizes.h"
#include "core/device.h"
#include "core/tensor_data.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

/// Each list starts on a multiple of 64 bytes.
std::int64_t stride_for(std::int64_t room) { return round_up(room, 16); }

auto lies_on(const Device& device) {
  return [&device](const Tensor& copy) { return &copy.device() == &device; };
}

}  // namespace

DeviceCopies::DeviceCopies(const Shape& shape, std::span<Device* const> devices) {
  for (Device* device : devices) {
    if (std::ranges::any_of(copies_, lies_on(*device))) continue;
    copies_.push_back(allocate(dense_layout(DType::i32, shape), *device, MemoryUse::gradual));
  }
}

const Tensor& DeviceCopies::on(const Device& device) const {
  const auto found = std::ranges::find_if(copies_, lies_on(device));
  if (found == copies_.end()) fail<DeviceError>("{} runs no layer of this model", device.describe().name);
  return *found;
}

void DeviceCopies::upload(std::span<const std::int32_t> values, std::int64_t first) const {
  for (const Tensor& copy : copies_) {
    Buffer* buffer = copy.data().buffer.get();
    copy.device().upload(std::as_bytes(values), {buffer, first * std::int64_t{sizeof(std::int32_t)}});
    buffer->note_write();
  }
}

InputLists::InputLists(int lists, std::int64_t longest, std::span<Device* const> devices)
    : values_(lists * stride_for(longest)), sizes_(lists), copies_({std::ssize(values_)}, devices) {}

void InputLists::clear(std::int64_t room) {
  stride_ = stride_for(room);
  std::ranges::fill(sizes_, 0);
}

void InputLists::upload() const { copies_.upload(std::span(values_).first(sizes_.size() * stride_), 0); }

Tensor InputLists::view(int list, std::int64_t size, std::int64_t room, const Device& device) const {
  const std::int64_t first = list * stride_for(room);
  return slice(copies_.on(device), 0, first, first + size);
}

Tensor InputLists::live_view(int list, std::int64_t size, int count, std::int64_t room, const Device& device) const {
  const Tensor values = view(list, size, room, device);
  // The buckets of 0 and 1 are always full.
  return size > 1 ? with_live_rows(values, view(count, 1, room, device)) : values;
}

PageTable::PageTable(std::int64_t rows, std::int64_t width, std::span<Device* const> devices)
    : width_(width),
      mirror_(std::make_unique_for_overwrite<std::int32_t[]>(rows * width)),
      known_(rows),
      copies_({rows, width}, devices) {}

void PageTable::set_row(std::int64_t row, std::span<const std::int32_t> entries) {
  const std::span<std::int32_t> known(&mirror_[row * width_], known_[row]);
  const std::int64_t same = std::ranges::mismatch(entries, known).in1 - entries.begin();
  if (same == std::ssize(entries)) return;
  known_[row] = same;  // in case the upload throws
  copies_.upload(entries.subspan(same), row * width_ + same);
  std::ranges::copy(entries.subspan(same), known.data() + same);
  known_[row] = std::ssize(entries);
}

std::int64_t round_to_bucket(std::int64_t count, std::int64_t largest) {
  return count == 0 ? 0 : std::min<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)), largest);
}

}  // namespace treadle
