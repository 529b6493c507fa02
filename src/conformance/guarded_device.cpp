#include "conformance/guarded_device.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "conformance/elements.h"

namespace treadle::conformance {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::int64_t kGuardBytes = 4096;

/// NaN in each float type, but not the poison of the inputs, so that a stray copy of that shows too.
const Bytes& guard_pattern() {
  static const Bytes pattern = [] {
    Bytes bytes(kGuardBytes, std::byte{0xff});
    for (std::size_t i = 0; i < bytes.size(); i += 2) bytes[i] = std::byte{0xa5};
    return bytes;
  }();
  return pattern;
}

class GuardedBuffer final : public Buffer {
 public:
  GuardedBuffer(Device& device, std::int64_t bytes)
      : GuardedBuffer(device.allocate(bytes + 2 * kGuardBytes, MemoryUse::whole), bytes) {
    for (std::int64_t offset = 0; offset < whole_->bytes(); offset += kGuardBytes) {
      const std::int64_t size = std::min(kGuardBytes, whole_->bytes() - offset);
      device.upload(std::span(guard_pattern()).first(size), {whole_.get(), offset});
    }
  }

  Buffer* whole() const { return whole_.get(); }

 private:
  GuardedBuffer(std::shared_ptr<Buffer> whole, std::int64_t bytes)
      : Buffer(bytes, whole->host() == nullptr ? nullptr : whole->host() + kGuardBytes), whole_(std::move(whole)) {}

  std::shared_ptr<Buffer> whole_;
};

/// The address as the inner device knows it.
Address unwrap(Address address) {
  const auto* guarded = dynamic_cast<const GuardedBuffer*>(address.buffer);
  return guarded == nullptr ? address : Address{guarded->whole(), address.offset + kGuardBytes};
}

std::vector<Address> unwrap(std::span<const Address> addresses) {
  std::vector<Address> result;
  for (const Address address : addresses) result.push_back(unwrap(address));
  return result;
}

/// A range of memory as it was before a launch.
struct Snapshot {
  std::string owner;
  /// Where the owner starts, for messages.
  std::int64_t origin;
  Address start;
  Bytes bytes;
};

class GuardedKernel final : public HostKernel {
 public:
  GuardedKernel(Device& device, NodeSpec spec)
      : device_(&device), spec_(std::move(spec)), inner_(device.prepare(spec_)) {}

  void launch(const Launch& launch) const override {
    const std::vector<Address> inputs = unwrap(launch.inputs);
    const std::vector<Address> outputs = unwrap(launch.outputs);
    GuardedBuffer scratch(*device_, inner_->scratch_bytes());

    std::vector<Snapshot> snapshots;
    watch_buffers(snapshots, "output", outputs);
    watch_buffers(snapshots, "input", inputs);
    for (const std::int64_t offset : {std::int64_t{0}, kGuardBytes + scratch.bytes()}) {
      const Address guard{scratch.whole(), offset};
      snapshots.push_back({"its scratch", kGuardBytes, guard, read(guard, kGuardBytes)});
    }

    const Launch inner{inner_.get(), inputs, outputs, unwrap(launch.live_rows), unwrap(Address{&scratch, 0})};
    device_->run({&inner, 1});
    for (Snapshot& snapshot : snapshots) verify(snapshot, outputs);
  }

 private:
  Bytes read(Address start, std::int64_t size) const {
    Bytes bytes(size);
    device_->download(start, bytes);
    return bytes;
  }

  void watch_buffers(std::vector<Snapshot>& snapshots, const char* role, std::span<const Address> operands) const {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      Buffer* buffer = operands[i].buffer;
      const auto holds_it = [&](const Snapshot& snapshot) { return snapshot.start.buffer == buffer; };
      if (buffer == nullptr || std::any_of(snapshots.begin(), snapshots.end(), holds_it)) continue;
      snapshots.push_back(
          {fmt::format("{} {}", role, i), operands[i].offset, {buffer, 0}, read({buffer, 0}, buffer->bytes())});
    }
  }

  void verify(Snapshot& before, std::span<const Address> outputs) const {
    const Bytes after = read(before.start, std::ssize(before.bytes));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].buffer != before.start.buffer) continue;
      for_each_run(spec_.outputs[i], [&](std::int64_t offset, std::int64_t size) {
        std::copy_n(after.begin() + outputs[i].offset + offset, size,
                    before.bytes.begin() + outputs[i].offset + offset);
      });
    }
    if (after.empty() || std::memcmp(after.data(), before.bytes.data(), after.size()) == 0) return;
    const std::int64_t stray = std::mismatch(after.begin(), after.end(), before.bytes.begin()).first - after.begin();
    fail<DeviceError>("{} wrote outside its results, at byte {} from the start of {}", to_string(spec_),
                      before.start.offset + stray - before.origin, before.owner);
  }

  Device* device_;
  NodeSpec spec_;
  std::unique_ptr<Kernel> inner_;
};

}  // namespace

std::shared_ptr<Buffer> GuardedDevice::allocate(std::int64_t bytes, MemoryUse /*use*/) {
  return std::make_shared<GuardedBuffer>(inner(), bytes);
}

void GuardedDevice::upload(std::span<const std::byte> bytes, Address destination) {
  inner().upload(bytes, unwrap(destination));
}

void GuardedDevice::download(Address source, std::span<std::byte> bytes) { inner().download(unwrap(source), bytes); }

std::unique_ptr<Kernel> GuardedDevice::prepare(const NodeSpec& spec) {
  return std::make_unique<GuardedKernel>(inner(), spec);
}

}  // namespace treadle::conformance
