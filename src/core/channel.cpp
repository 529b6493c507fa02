#include "core/channel.h"

#include <algorithm>

namespace treadle {
namespace {

/// A longer copy goes piece by piece.
constexpr std::int64_t kMostStagedBytes = 16 << 20;

std::span<std::byte> host_bytes(Address address, std::int64_t bytes) {
  return {address.host(), static_cast<std::size_t>(bytes)};
}

class HostChannel final : public Channel {
 public:
  HostChannel(Device& source, Device& destination, std::int64_t bytes) : source_(source), destination_(destination) {
    if (source.uses_host_memory() || destination.uses_host_memory()) return;
    staging_ = allocate_host_buffer(std::clamp<std::int64_t>(bytes, 1, kMostStagedBytes), MemoryUse::whole);
  }

  void copy(Address source, Address destination, std::int64_t bytes) override {
    if (source_.uses_host_memory()) return destination_.upload(host_bytes(source, bytes), destination);
    if (destination_.uses_host_memory()) return source_.download(source, host_bytes(destination, bytes));
    for (std::int64_t done = 0; done < bytes; done += staging_->bytes()) {
      const std::span<std::byte> piece = host_bytes({staging_.get(), 0}, std::min(bytes - done, staging_->bytes()));
      source_.download({source.buffer, source.offset + done}, piece);
      destination_.upload(piece, {destination.buffer, destination.offset + done});
    }
  }

 private:
  Device& source_;
  Device& destination_;
  /// Null if one side lies in host memory.
  std::shared_ptr<Buffer> staging_;
};

}  // namespace

std::unique_ptr<Channel> open_channel(Device& source, Device& destination, std::int64_t bytes) {
  if (auto* peer = dynamic_cast<DirectCopies*>(&destination)) {
    if (std::unique_ptr<Channel> direct = peer->direct_channel_from(source)) return direct;
  }
  return std::make_unique<HostChannel>(source, destination, bytes);
}

}  // namespace treadle
