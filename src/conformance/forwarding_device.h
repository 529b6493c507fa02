#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/device.h"

namespace treadle::conformance {

/// The base of a device that stands in front of another. Its kernels launch by calling the other's run().
class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(Device& inner) : inner_(&inner) {}

  DeviceInfo describe() const override { return inner_->describe(); }
  bool uses_host_memory() const override { return inner_->uses_host_memory(); }
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override { return inner_->allocate(bytes, use); }
  void upload(std::span<const std::byte> bytes, Address destination) override { inner_->upload(bytes, destination); }
  void download(Address source, std::span<std::byte> bytes) override { inner_->download(source, bytes); }
  std::int64_t packed_bytes(DType dtype, const Shape& shape) const override {
    return inner_->packed_bytes(dtype, shape);
  }
  std::optional<std::string> refusal(const NodeSpec& spec) const override { return inner_->refusal(spec); }

  void run(std::span<const Launch> launches) override { run_on_host(launches); }

  void finish() override { inner_->finish(); }

 protected:
  Device& inner() const { return *inner_; }

 private:
  Device* inner_;
};

}  // namespace treadle::conformance
