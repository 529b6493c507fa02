#include "conformance/strict/snapshot.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "conformance/elements.h"

namespace treadle::conformance {
namespace {

std::int64_t end_of(const Region& region) { return region.start.offset + region.bytes; }

std::vector<Region> clipped_and_merged(std::vector<Region> regions) {
  std::ranges::sort(regions, {},
                    [](const Region& region) { return std::pair(region.start.buffer->id(), region.start.offset); });
  std::vector<Region> merged;
  for (const Region& region : regions) {
    Buffer* buffer = region.start.buffer;
    const std::int64_t first = std::max<std::int64_t>(region.start.offset, 0);
    const std::int64_t end = std::min(end_of(region), buffer->bytes());
    if (first >= end) continue;
    if (!merged.empty() && merged.back().start.buffer == buffer && first <= end_of(merged.back())) {
      merged.back().bytes = std::max(merged.back().bytes, end - merged.back().start.offset);
    } else {
      merged.push_back({{buffer, first}, end - first});
    }
  }
  return merged;
}

std::span<std::byte> all_of(const Buffer& buffer) { return {buffer.host(), static_cast<std::size_t>(buffer.bytes())}; }

/// In a buffer, since those reuse their pages. Touching new ones would take most of the time.
std::shared_ptr<Buffer> copy_of(Device& device, Region region) {
  std::shared_ptr<Buffer> copy = allocate_host_buffer(region.bytes, MemoryUse::whole);
  device.download(region.start, all_of(*copy));
  return copy;
}

}  // namespace

Bytes read(Device& device, Region region) {
  Bytes bytes(region.bytes);
  if (!bytes.empty()) device.download(region.start, bytes);
  return bytes;
}

Snapshot::Snapshot(Device& device, std::vector<Region> regions) : device_(&device) {
  for (const Region& region : clipped_and_merged(std::move(regions))) {
    parts_.push_back({region.start, copy_of(device, region)});
  }
}

void Snapshot::restore() const {
  for (const Part& part : parts_) device_->upload(all_of(*part.copy), part.start);
}

std::optional<Address> Snapshot::change_outside(std::span<const Address> addresses, Layouts layouts) const {
  for (const Part& part : parts_) {
    const std::shared_ptr<Buffer> copy = copy_of(*device_, {part.start, part.copy->bytes()});
    const std::span<std::byte> before = all_of(*part.copy);
    const std::span<std::byte> now = all_of(*copy);
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      const std::int64_t origin = addresses[i].offset - part.start.offset;
      if (addresses[i].buffer != part.start.buffer || origin < 0 || origin >= std::ssize(now)) continue;
      for_each_run(layouts[i], [&](std::int64_t offset, std::int64_t size) {
        std::copy_n(before.data() + origin + offset, size, now.data() + origin + offset);
      });
    }
    if (std::memcmp(now.data(), before.data(), now.size()) == 0) continue;
    return Address{part.start.buffer, part.start.offset + (std::ranges::mismatch(now, before).in1 - now.begin())};
  }
  return std::nullopt;
}

}  // namespace treadle::conformance
