#include "backends/gpu/vulkan/queue.h"

#include <utility>

#include "base/log.h"

namespace treadle::gpu::vulkan {
namespace {

/// So that the device starts while the host goes on, and no submission runs long enough to be taken for a hang.
constexpr int kMostGathered = 64;
constexpr std::int64_t kRecordedBytes = 64 << 10;

}  // namespace

Queue::Queue(LogicalDevice& device) : device_(device) {
  for (Turn& turn : turns_) turn.commands = std::make_unique<Commands>(device, kStagedBytes);
}

Commands& Queue::next(std::int64_t bytes) {
  if (gathered_ == kMostGathered || turns_.at(turn_).commands->free_bytes() < bytes) flush();
  const Turn& turn = turns_.at(turn_);
  if (gathered_ == 0) {
    check(device_.wait(turn.done_at), "finish its work");
    turn.commands->begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  }
  ++gathered_;
  return *turn.commands;
}

void Queue::flush() {
  if (std::exchange(gathered_, 0) == 0) return;
  Turn& turn = turns_.at(std::exchange(turn_, (turn_ + 1) % turns_.size()));
  VkCommandBuffer buffer = turn.commands->end();
  turn.done_at = device_.submit({&buffer, 1});
}

void Queue::finish() {
  flush();
  check(device_.wait(device_.last_submitted()), "finish its work");
}

void Queue::settle() noexcept {
  try {
    finish();
  } catch (const Error& error) {
    log(LogLevel::warning, "{}", error.what());
  }
}

Commands& Recorded::next(std::int64_t bytes) {
  if (parts_.empty() || parts_.back()->free_bytes() < bytes) {
    parts_.push_back(std::make_unique<Commands>(queue_.device(), kRecordedBytes));
    // A replay may be queued while the last still runs.
    parts_.back()->begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  }
  return *parts_.back();
}

void Recorded::end() {
  for (const std::unique_ptr<Commands>& part : parts_) ended_.push_back(part->end());
}

void Recorded::replay() {
  queue_.flush();
  for (VkCommandBuffer& buffer : ended_) queue_.device().submit({&buffer, 1});
}

}  // namespace treadle::gpu::vulkan
