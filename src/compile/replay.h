#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compile/plan.h"
#include "core/channel.h"

namespace treadle {

/// A plan's launches and transfers, with real addresses.
class Replay {
 public:
  explicit Replay(std::shared_ptr<const Plan> plan);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  const Plan& plan() const { return *plan_; }

  /// Says where a slot lies, from the next run on. The caller keeps the buffer alive through each run.
  void bind(std::size_t slot, Address address);

  /// Whether a device has recorded launches, which it must do again after any slot has moved.
  bool is_recorded() const { return is_recorded_; }

  /// Allocates nothing, unless it must record. Throws the error of the earliest segment that has one.
  void run();

 private:
  /// One transfer, or neighbouring steps of one device.
  struct Segment {
    Device* device;
    std::span<Launch> launches;
    /// Of a transfer.
    Channel* channel = nullptr;
    std::int64_t bytes = 0;
    std::unique_ptr<Recording> recording;

    void start() const;
  };

  void resolve();

  std::shared_ptr<const Plan> plan_;
  std::vector<Address> slots_;
  /// Of each slot's buffer, since a new one may lie where a freed one did.
  std::vector<std::uint64_t> buffer_ids_;
  /// What the launches' spans point into.
  std::vector<Address> operands_;
  /// One for each step.
  std::vector<Launch> launches_;
  std::vector<std::unique_ptr<Channel>> channels_;
  std::vector<Segment> segments_;
  bool is_resolved_ = false;
  bool is_recorded_ = false;
};

}  // namespace treadle
