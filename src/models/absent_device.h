#pragma once

#include <utility>

#include "base/fail.h"
#include "core/device.h"
#include "formats/format.h"

namespace treadle {

/// Stands for a device of another process. Its tensors have shapes but no memory, and its ops do nothing. So a model
/// with some layers here is built and traced whole, while only the others are loaded and run.
class AbsentDevice : public Device {
 public:
  explicit AbsentDevice(DeviceInfo info) : info_(std::move(info)) {}

  DeviceInfo describe() const override { return info_; }
  bool uses_host_memory() const override { return false; }
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse /*use*/) override {
    return std::make_shared<Buffer>(bytes, nullptr);
  }
  void upload(std::span<const std::byte> /*bytes*/, Address /*destination*/) override {}
  void download(Address /*source*/, std::span<std::byte> /*bytes*/) override {
    fail<DeviceError>("a value of {} cannot be read here", info_.name);
  }
  std::int64_t packed_bytes(DType dtype, const Shape& shape) const override {
    return stored_bytes(dtype, shape.count());
  }
  std::optional<std::string> refusal(const NodeSpec& /*spec*/) const override { return std::nullopt; }
  std::unique_ptr<Kernel> prepare(const NodeSpec& /*spec*/) override { return std::make_unique<Kernel>(); }
  void run(std::span<const Launch> /*launches*/) override {}

 private:
  DeviceInfo info_;
};

inline bool is_absent(const Device& device) { return dynamic_cast<const AbsentDevice*>(&device) != nullptr; }

}  // namespace treadle
