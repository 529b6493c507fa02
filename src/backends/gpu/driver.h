#pragma once

// What differs between vendors. All planning, pooling and capture logic lies above this.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/calls/context.h"
#include "backends/gpu/gemm.h"
#include "backends/gpu/source.h"
#include "backends/gpu/target.h"
#include "treadle/error.h"

namespace treadle::gpu {

/// An object of a driver, which is released when it is destroyed. Work that is queued may still use it then.
class Handle {
 public:
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  virtual ~Handle() = default;
};

/// Device memory, aligned to kAlignment.
class Memory : public Handle {
 public:
  static constexpr std::int64_t kAlignment = 256;
};

/// A range of addresses, of which any whole pages can be given memory and have it taken away.
class VirtualMemory : public Memory {
 public:
  virtual std::int64_t page_bytes() const = 0;
  /// Throws MemoryError.
  virtual void map(std::int64_t page) = 0;
  /// No queued work may use the page.
  virtual void unmap(std::int64_t page) = 0;
};

struct Region {
  Memory* memory = nullptr;
  std::int64_t offset = 0;

  Region operator+(std::int64_t bytes) const { return {memory, offset + bytes}; }
};

/// A kernel of a module, with the size of its groups.
class Function : public Handle {};

class Module : public Handle {
 public:
  /// Valid while the module lives.
  virtual std::unique_ptr<Function> function(const std::string& name, int group_size) = 0;

  /// What Driver::load() takes.
  virtual std::vector<std::byte> binary() const { return {}; }
};

/// One launch. The kernel's parameters are a pointer and a 64-bit offset for each region, the call, and the context.
struct Dispatch {
  static constexpr std::size_t kMaxRegions = kMostRegions;
  /// The least that OpenCL promises for all of a kernel's parameters.
  static constexpr std::size_t kParameterBytes = 1024;
  /// HIP counts the items of a launch in 32 bits.
  static constexpr std::int64_t kMaxItems = std::int64_t{1} << 31;

  const Function* function;
  std::int64_t groups;
  std::span<const Region> regions;
  std::span<const std::byte> call;
  Context context;
  /// Whether it was compiled to start early, for a target that overlaps.
  bool overlaps = false;
};

/// A point in a queue.
class Event : public Handle {};

/// Launches and copies that were captured.
class Capture : public Handle {
 public:
  /// Queues them all.
  virtual void replay() = 0;
};

struct DriverInfo {
  /// Such as "opencl:0".
  std::string name;
  std::string description;
  /// Changes whenever compiled kernels may no longer fit: the chip, the driver's version and the compiler's options.
  std::string identity;
  std::int64_t memory_bytes = 0;
  std::int64_t largest_allocation = 0;
  /// With every fast path that the device has.
  Target target;
  /// What the driver captures into, such as "CUDA graphs". Empty if it cannot.
  std::string captures;
  /// Whether the driver keeps compiled kernels on disk itself.
  bool caches_kernels = false;
  /// The width of its subgroups, if that is not the target's count of lanes.
  int subgroup_width = 0;
};

/// The part of a driver that a pool needs.
class Allocator : public Handle {
 public:
  virtual const DriverInfo& info() const = 0;

  /// Negative if the driver cannot tell.
  virtual std::int64_t free_bytes() { return -1; }

  virtual std::unique_ptr<Memory> allocate(std::int64_t bytes) = 0;
  /// Null if the driver has no virtual memory.
  virtual std::unique_ptr<VirtualMemory> reserve(std::int64_t /*bytes*/) { return nullptr; }

  /// Waits for the queue.
  virtual void finish() = 0;
};

/// One device with one queue, which works in order. It serves one caller at a time, on any thread. A failure throws
/// MemoryError if memory ran out, and otherwise DeviceError.
class Driver : public Allocator {
 public:
  /// A driver either compiles any source, or has some modules built in. The error of a failed build holds its log.
  virtual std::unique_ptr<Module> compile(const std::string& /*source*/) { throw DeviceError("it has no compiler"); }
  virtual std::unique_ptr<Module> load(std::span<const std::byte> /*binary*/) {
    throw DeviceError("it has no compiler");
  }
  virtual std::unique_ptr<Module> built_in(const Variant& /*variant*/, const Target& /*target*/) { return nullptr; }
  /// Any thread may ask.
  virtual bool offers(const Variant& /*variant*/) const { return true; }

  /// Both are queued, and allocate nothing.
  virtual void launch(const Dispatch& dispatch) = 0;
  virtual void copy(Region source, Region destination, std::int64_t bytes) = 0;

  /// Only for a target with a BLAS. The first makes what the second needs, which is then like launch() in every way.
  virtual void prepare_blas() { throw DeviceError("this device has no BLAS"); }
  virtual void multiply(const Gemm& /*gemm*/, Region /*left*/, Region /*right*/, Region /*result*/) {
    throw DeviceError("this device has no BLAS");
  }

  /// Both are ordered after all that is queued. The host's bytes have been read, or written, when they return.
  virtual void upload(std::span<const std::byte> bytes, Region destination) = 0;
  virtual void download(Region source, std::span<std::byte> bytes) = 0;

  /// Between these, launch() and copy() are captured and not queued, and nothing else may be called. end_capture() ends
  /// the capture even if it throws. Only for a driver whose info says that it captures.
  virtual void begin_capture() = 0;
  virtual std::unique_ptr<Capture> end_capture() = 0;

  /// Whether this device claims that it can read the peer's memory and wait for its events.
  virtual bool reaches(Driver& peer) = 0;
  /// An event that marks nothing yet.
  virtual std::unique_ptr<Event> make_event() = 0;
  /// Moves one of this driver's events to the end of the queue.
  virtual void signal(Event& event) = 0;
  /// Holds back what is queued from now on, until the point that a reachable peer's event marks now.
  virtual void wait(const Event& event) = 0;
  /// Queues a copy from the memory of a peer that this device reaches.
  virtual void copy_from(Driver& peer, Region source, Region destination, std::int64_t bytes) = 0;
};

/// One vendor's interface, loaded at run time.
struct Vendor {
  /// The part of a device's name before the colon.
  const char* name;
  /// Throws DeviceError, saying why, if there is no library or no device.
  int (*count_devices)();
  std::unique_ptr<Driver> (*open)(int index);
};

}  // namespace treadle::gpu
