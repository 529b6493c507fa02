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

template <class Action>
void Queue::or_give_up(const Action& action) {
  if (std::exchange(has_lost_work_, true)) {
    throw DeviceError("Vulkan has lost work after an earlier error. Start the program again");
  }
  action();
  has_lost_work_ = false;
}

Commands& Queue::next(std::int64_t bytes) {
  if (gathered_ == kMostGathered || turns_.at(turn_).commands->free_bytes() < bytes) flush();
  const Turn& turn = turns_.at(turn_);
  if (gathered_ == 0) {
    or_give_up([&] { check(device_.wait(turn.done_at), "finish its work"); });
    turn.commands->begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  }
  ++gathered_;
  return *turn.commands;
}

void Queue::flush() {
  if (std::exchange(gathered_, 0) == 0) return;
  Turn& turn = turns_.at(std::exchange(turn_, (turn_ + 1) % turns_.size()));
  or_give_up([&] { turn.done_at = device_.submit(turn.commands->end()); });
}

void Queue::submit(VkCommandBuffer buffer) {
  flush();
  or_give_up([&] { device_.submit(buffer); });
}

void Queue::finish() {
  flush();
  or_give_up([&] { check(device_.wait(device_.last_submitted()), "finish its work"); });
}

void Queue::settle() noexcept {
  try {
    if (!has_lost_work_) return finish();
  } catch (const Error& error) {
    log(LogLevel::warning, "{}", error.what());
  }
  // What was submitted before the failure may still be running.
  device_.wait(device_.last_submitted());
}

Commands& Recorded::next(std::int64_t bytes) {
  if (parts_.empty() || gathered_ == kMostGathered || parts_.back()->free_bytes() < bytes) {
    parts_.push_back(std::make_unique<Commands>(queue_.device(), kRecordedBytes));
    // A replay may be queued while the last still runs.
    parts_.back()->begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    gathered_ = 0;
  }
  ++gathered_;
  return *parts_.back();
}

void Recorded::end() {
  for (const std::unique_ptr<Commands>& part : parts_) ended_.push_back(part->end());
}

void Recorded::replay() {
  for (VkCommandBuffer buffer : ended_) queue_.submit(buffer);
}

}  // namespace treadle::gpu::vulkan
