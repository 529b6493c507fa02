#pragma once

#include <cstdint>
#include <memory>

#include "core/device.h"

namespace treadle {

/// Copies from the memory of one device to that of another. It serves one caller at a time.
class Channel {
 public:
  virtual ~Channel() = default;

  /// The copy comes after all that is queued on either device, and before all that is queued on either later, so the
  /// source may be overwritten or freed at once. Allocates nothing.
  virtual void copy(Address source, Address destination, std::int64_t bytes) = 0;
};

/// A device derives from this too if it can read the memory of some others.
class DirectCopies {
 public:
  virtual ~DirectCopies() = default;

  /// A channel to this device that passes the host by and does not wait. Null if there is none.
  virtual std::unique_ptr<Channel> direct_channel_from(Device& source) = 0;
};

/// A direct channel if there is one, and otherwise one through the host, with staging to suit copies of `bytes`.
std::unique_ptr<Channel> open_channel(Device& source, Device& destination, std::int64_t bytes);

}  // namespace treadle
