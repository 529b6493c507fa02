#include "core/device.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/copy_bytes.h"
#include "base/fail.h"
#include "core/launch_watch.h"

namespace treadle {

Device::~Device() = default;

std::uint64_t Device::next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

void run_on_host(std::span<const Launch> launches) {
  for (const Launch& launch : launches) static_cast<const HostKernel*>(launch.kernel)->launch(launch);
}

DeviceInfo describe(const Device& device) { return device.describe(); }

std::shared_ptr<Buffer> HostDevice::allocate(std::int64_t bytes, MemoryUse use) {
  return allocate_host_buffer(bytes, use);
}

void HostDevice::upload(std::span<const std::byte> bytes, Address destination) {
  note_upload(std::ssize(bytes));
  copy_bytes(bytes, destination.host());
}

void HostDevice::download(Address source, std::span<std::byte> bytes) {
  std::copy_n(source.host(), bytes.size(), bytes.begin());
}

std::int64_t live_count(const Launch& launch, std::int64_t size) {
  if (launch.live_rows.buffer == nullptr) return size;
  std::int32_t count = 0;
  std::memcpy(&count, launch.live_rows.host(), sizeof count);
  if (count < 0 || count > size) fail<IndexError>("{} rows are said to be live, but there are {}", count, size);
  return count;
}

}  // namespace treadle
