#include "conformance/guarded_device.h"

#include "conformance/strict/guards.h"

namespace treadle::conformance {
namespace {

/// Farther than any buffer is long.
constexpr std::int64_t kWholeBuffers = std::int64_t{1} << 60;

}  // namespace

std::shared_ptr<Buffer> GuardedDevice::allocate(std::int64_t bytes, MemoryUse use) {
  return allocate_guarded(inner(), bytes, use);
}

void GuardedDevice::upload(std::span<const std::byte> bytes, Address destination) {
  inner().upload(bytes, unwrap(destination));
}

void GuardedDevice::download(Address source, std::span<std::byte> bytes) { inner().download(unwrap(source), bytes); }

std::unique_ptr<Kernel> GuardedDevice::prepare(const NodeSpec& spec) {
  return std::make_unique<GuardedKernel>(inner(), spec, kWholeBuffers);
}

}  // namespace treadle::conformance
