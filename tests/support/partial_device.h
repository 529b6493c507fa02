#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "base/fail.h"
#include "conformance/forwarding_device.h"

namespace treadle::test {

/// Computes as a host device does, but refuses some ops, records, and has memory that nobody else can address.
class PartialDevice final : public conformance::ForwardingDevice {
 public:
  using Ops = std::set<std::string, std::less<>>;

  explicit PartialDevice(Ops refused = {}, Device& inner = cpu(), std::string name = "partial")
      : ForwardingDevice(inner), refused_(std::move(refused)), name_(std::move(name)) {}

  DeviceInfo describe() const override { return {name_, name_, free_bytes, free_bytes}; }
  bool uses_host_memory() const override { return false; }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override {
    ++allocations;
    return std::make_shared<Hidden>(this, inner().allocate(bytes, use));
  }

  void upload(std::span<const std::byte> bytes, Address destination) override {
    ++uploads;
    inner().upload(bytes, reveal(destination));
  }

  void download(Address source, std::span<std::byte> bytes) override {
    downloaded_bytes += std::ssize(bytes);
    inner().download(reveal(source), bytes);
  }

  std::optional<std::string> refusal(const NodeSpec& spec) const override {
    return refused_.contains(spec.op.name()) ? "it was told not to" : inner().refusal(spec);
  }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return inner().prepare(spec); }

  void run(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) {
      std::array<Address, 32> operands;
      std::size_t count = 0;
      for (const std::span<const Address> some : {launch.inputs, launch.outputs}) {
        for (const Address address : some) operands.at(count++) = reveal(address);
      }
      const std::span<const Address> all(operands.data(), count);
      const Launch revealed{launch.kernel, all.first(launch.inputs.size()), all.last(launch.outputs.size()),
                            reveal(launch.live_rows), reveal(launch.scratch)};
      inner().run({&revealed, 1});
    }
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    ++recordings;
    return std::make_unique<List>(*this, launches);
  }

  std::int64_t free_bytes = std::int64_t{1} << 30;
  std::int64_t allocations = 0;
  std::int64_t uploads = 0;
  std::int64_t downloaded_bytes = 0;
  std::int64_t recordings = 0;

 private:
  struct Hidden final : Buffer {
    Hidden(const Device* device, std::shared_ptr<Buffer> memory)
        : Buffer(memory->bytes(), nullptr), owner(device), real(std::move(memory)) {}

    const Device* owner;
    std::shared_ptr<Buffer> real;
  };

  /// Like a real device's, it keeps a fault until it is asked.
  class List final : public Recording {
   public:
    List(Device& device, std::span<const Launch> launches) : device_(device), launches_(launches) {}

    void start() override {
      try {
        device_.run(launches_);
      } catch (const IndexError&) {
        fault_ = std::current_exception();
      }
    }

    void report_faults() override {
      if (fault_) std::rethrow_exception(std::exchange(fault_, nullptr));
    }

   private:
    Device& device_;
    std::span<const Launch> launches_;
    std::exception_ptr fault_;
  };

  Address reveal(Address address) const {
    if (address.buffer == nullptr) return address;
    const auto* hidden = dynamic_cast<const Hidden*>(address.buffer);
    if (hidden == nullptr || hidden->owner != this) fail<DeviceError>("{} was given another device's memory", name_);
    return {hidden->real.get(), address.offset};
  }

  Ops refused_;
  std::string name_;
};

}  // namespace treadle::test
