#include "backends/gpu/channel.h"

#include <vector>

#include "base/log.h"

namespace treadle::gpu {
namespace {

/// Many pages, and a tail that fills no word.
constexpr std::int64_t kTrialBytes = (1 << 20) + 3;

/// An event that is made and released under its runtime's mutex.
class OwnedEvent {
 public:
  explicit OwnedEvent(Runtime& runtime) : runtime_(runtime) {
    const std::scoped_lock lock(runtime_.mutex);
    event_ = runtime_.driver->make_event();
  }

  ~OwnedEvent() {
    const std::scoped_lock lock(runtime_.mutex);
    event_ = nullptr;
  }

  Event& operator*() const { return *event_; }

 private:
  Runtime& runtime_;
  std::unique_ptr<Event> event_;
};

class DirectChannel final : public Channel {
 public:
  DirectChannel(std::shared_ptr<Runtime> source, std::shared_ptr<Runtime> destination)
      : source_(std::move(source)), destination_(std::move(destination)), written_(*source_), read_(*destination_) {}

  void copy(Address source, Address destination, std::int64_t bytes) override {
    if (bytes == 0) return;
    const std::scoped_lock lock(source_->mutex, destination_->mutex);
    Driver& from = *source_->driver;
    Driver& to = *destination_->driver;
    from.signal(*written_);
    to.wait(*written_);
    to.copy_from(from, region_of(source), region_of(destination), bytes);
    // The copy is in the destination's queue, and the source's next command may overwrite what it reads.
    to.signal(*read_);
    from.wait(*read_);
  }

 private:
  std::shared_ptr<Runtime> source_;
  std::shared_ptr<Runtime> destination_;
  OwnedEvent written_;
  OwnedEvent read_;
};

/// Each waits for the other's events, so one direction is not enough.
bool claim_direct_copies(Runtime& a, Runtime& b) {
  const std::scoped_lock lock(a.mutex, b.mutex);
  return a.settings.peer_copies && b.settings.peer_copies && a.driver->reaches(*b.driver) &&
         b.driver->reaches(*a.driver);
}

bool copies_faithfully(const std::shared_ptr<Runtime>& source, const std::shared_ptr<Runtime>& destination) {
  std::vector<std::byte> sent(kTrialBytes);
  std::vector<std::byte> received(kTrialBytes);
  for (std::uint32_t index = 0; index < sent.size(); ++index) {
    sent[index] = static_cast<std::byte>(index * 0x9E3779B1U >> 24);
    received[index] = ~sent[index];
  }
  DeviceBuffer from(source, kTrialBytes);
  DeviceBuffer to(destination, kTrialBytes);
  const std::scoped_lock lock(source->mutex, destination->mutex);
  source->driver->upload(sent, from.region());
  destination->driver->upload(received, to.region());
  DirectChannel(source, destination).copy({&from, 0}, {&to, 0}, kTrialBytes);
  destination->driver->download(to.region(), received);
  return received == sent;
}

bool earns_trust(const std::shared_ptr<Runtime>& source, const std::shared_ptr<Runtime>& destination) {
  const std::string& from = source->driver->info().name;
  const std::string& to = destination->driver->info().name;
  if (!claim_direct_copies(*source, *destination)) {
    log(LogLevel::debug, "copies from {} to {} go through the host", from, to);
    return false;
  }
  try {
    if (!copies_faithfully(source, destination)) throw DeviceError("it corrupted its data");
  } catch (const DeviceError& error) {
    log(LogLevel::warning, "a direct copy from {} to {} failed, so copies go through the host: {}", from, to,
        error.what());
    return false;
  }
  log(LogLevel::debug, "copies from {} to {} are direct", from, to);
  return true;
}

}  // namespace

std::unique_ptr<Channel> Peer::direct_channel_from(Device& source) {
  const auto* peer = dynamic_cast<const Peer*>(&source);
  if (peer == nullptr) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (!is_trusted_.contains(source.id())) is_trusted_.emplace(source.id(), earns_trust(peer->own_, own_));
  return is_trusted_.at(source.id()) ? std::make_unique<DirectChannel>(peer->own_, own_) : nullptr;
}

}  // namespace treadle::gpu
