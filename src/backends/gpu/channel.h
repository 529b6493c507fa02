#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "backends/gpu/runtime.h"
#include "core/channel.h"

namespace treadle::gpu {

/// The part of a device that copies from its peers. Some chips claim that they can and then corrupt the data, so each
/// peer is tried once before it is trusted.
class Peer : public DirectCopies {
 public:
  explicit Peer(std::shared_ptr<Runtime> runtime) : own_(std::move(runtime)) {}

  std::unique_ptr<Channel> direct_channel_from(Device& source) final;

 private:
  std::shared_ptr<Runtime> own_;
  std::mutex mutex_;
  /// By the id of the source.
  std::map<std::uint64_t, bool> is_trusted_;
};

}  // namespace treadle::gpu
