#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/gpu/vulkan/commands.h"

namespace treadle::gpu::vulkan {

/// Gathers commands, and submits them when enough have come or when someone waits. It allocates only when it is made.
/// Once a submission or a wait has failed, work is lost, and every call throws DeviceError.
class Queue {
 public:
  /// The most that one transfer takes.
  static constexpr std::int64_t kStagedBytes = 4 << 20;

  explicit Queue(LogicalDevice& device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { settle(); }

  LogicalDevice& device() const { return device_; }

  /// For one more command, which needs so much of their memory.
  Commands& next(std::int64_t bytes);

  void flush();
  /// After all that has been gathered.
  void submit(VkCommandBuffer buffer);
  void finish();
  /// finish(), before something is destroyed that the work may use.
  void settle() noexcept;

 private:
  struct Turn {
    std::unique_ptr<Commands> commands;
    /// On the timeline.
    std::uint64_t done_at = 0;
  };

  template <class Action>
  void or_give_up(const Action& action);

  LogicalDevice& device_;
  std::array<Turn, 3> turns_;
  std::size_t turn_ = 0;
  /// In the current turn.
  int gathered_ = 0;
  bool has_lost_work_ = false;
};

/// Command buffers that are recorded once, and submitted again and again.
class Recorded final : public Capture {
 public:
  explicit Recorded(Queue& queue) : queue_(queue) {}
  ~Recorded() override { queue_.settle(); }

  /// As Queue::next().
  Commands& next(std::int64_t bytes);
  void end();

  void replay() override;

 private:
  Queue& queue_;
  std::vector<std::unique_ptr<Commands>> parts_;
  /// In the last part.
  int gathered_ = 0;
  std::vector<VkCommandBuffer> ended_;
};

}  // namespace treadle::gpu::vulkan
