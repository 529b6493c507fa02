#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/device.h"

namespace treadle::conformance {

using Bytes = std::vector<std::byte>;

/// So many bytes of a device's memory.
struct Region {
  Address start;
  std::int64_t bytes = 0;
};

Bytes read(Device& device, Region region);

/// Parts of a device's memory, as they were at one time.
class Snapshot {
 public:
  /// The regions may overlap, and reach beyond their buffers.
  Snapshot(Device& device, std::vector<Region> regions);

  void restore() const;

  /// The first byte that has changed since, and is no element of a tensor with these addresses and layouts.
  std::optional<Address> change_outside(std::span<const Address> addresses, Layouts layouts) const;

 private:
  struct Part {
    Address start;
    std::shared_ptr<Buffer> copy;
  };

  Device* device_;
  std::vector<Part> parts_;
};

}  // namespace treadle::conformance
