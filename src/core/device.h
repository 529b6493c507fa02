#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/buffer.h"
#include "core/node.h"
#include "treadle/device.h"

namespace treadle {

class Kernel;

/// A prepared kernel and where its operands lie, in the order of its NodeSpec.
struct Launch {
  const Kernel* kernel = nullptr;
  std::span<const Address> inputs;
  std::span<const Address> outputs;
  /// An i32 that limits axis 0, if the spec has live rows.
  Address live_rows;
  /// Kernel::scratch_bytes() of unspecified content, aligned to 64 bytes.
  Address scratch;
};

/// The result of a prepare step. It owns its tables and is immutable, so any number of plans can share it.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::int64_t scratch_bytes() const { return 0; }
};

/// A kernel that is a function of the host.
class HostKernel : public Kernel {
 public:
  /// Must not allocate, upload or compile.
  virtual void launch(const Launch& launch) const = 0;
};

/// Device::run() for a device whose kernels are all HostKernels.
void run_on_host(std::span<const Launch> launches);

/// Launches that a device has got ready to run again and again. It serves one caller at a time.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Queues the launches. Allocates nothing, and does not wait.
  virtual void start() = 0;

  /// Throws what Device::run() would have, for the last start(). It waits if it must.
  virtual void report_faults() = 0;
};

/// What a back end implements. Any thread may call any function.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device();

  /// Unique in the process and never reused, unlike the address.
  std::uint64_t id() const { return id_; }

  virtual DeviceInfo describe() const = 0;

  /// Whether kernels work on any buffer that the host can address.
  virtual bool uses_host_memory() const = 0;

  /// Throws MemoryError.
  virtual std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) = 0;

  /// Both are ordered after all that was run before. The host's bytes have been read, or written, when they return.
  virtual void upload(std::span<const std::byte> bytes, Address destination) = 0;
  virtual void download(Address source, std::span<std::byte> bytes) = 0;

  /// The size of this tensor in the device's own layout. The `copy` op packs and unpacks.
  virtual std::int64_t packed_bytes(DType dtype, const Shape& shape) const = 0;

  /// Why the device has no kernel for this node, or nothing if it has.
  virtual std::optional<std::string> refusal(const NodeSpec& spec) const = 0;

  /// Chooses and prepares a kernel for a node that is not refused. May allocate, upload tables and compile.
  virtual std::unique_ptr<Kernel> prepare(const NodeSpec& spec) = 0;

  /// Runs the launches in order, or queues them. Throws IndexError if an operand holds an index that is out of range.
  virtual void run(std::span<const Launch> launches) = 0;

  /// Null if the device has nothing better than run(). The launches and their buffers must last through each start().
  virtual std::unique_ptr<Recording> record(std::span<const Launch> /*launches*/) { return nullptr; }

  /// Waits for all that is queued.
  virtual void finish() {}

 private:
  static std::uint64_t next_id();

  std::uint64_t id_ = next_id();
};

/// The part that all devices in host memory have in common.
class HostDevice : public Device {
 public:
  bool uses_host_memory() const final { return true; }
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override;
  void upload(std::span<const std::byte> bytes, Address destination) final;
  void download(Address source, std::span<std::byte> bytes) final;
};

/// The live indices of an axis 0 of `size`, for a launch in host memory.
/// Throws IndexError if the count is out of range.
std::int64_t live_count(const Launch& launch, std::int64_t size);

}  // namespace treadle
