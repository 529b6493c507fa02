#pragma once

#include <memory>
#include <vector>

#include "compile/plan.h"

namespace treadle {

/// A plan's launches, with real addresses.
class Replay {
 public:
  Replay(std::shared_ptr<const Plan> plan, std::size_t slots);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  const Plan& plan() const { return *plan_; }

  /// Says where a slot lies, from the next run on. The caller keeps the buffer alive through each run.
  void bind(std::size_t slot, Address address);

  /// Allocates nothing.
  void run(Device& device);

 private:
  void resolve(Device& device);

  std::shared_ptr<const Plan> plan_;
  std::vector<Address> slots_;
  /// Of each slot's buffer, since a new one may lie where a freed one did.
  std::vector<std::uint64_t> buffer_ids_;
  /// What the launches' spans point into.
  std::vector<Address> operands_;
  std::vector<Launch> launches_;
  std::unique_ptr<Recording> recording_;
  bool resolved_ = false;
};

}  // namespace treadle
