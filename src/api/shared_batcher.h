#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/batcher.h"

namespace treadle::api {

/// A Batcher for any number of threads, with none of its own. Whoever needs an event and finds no step under way runs
/// one, for everybody.
class SharedBatcher {
 public:
  class Ticket;

  /// What a request has come to.
  struct News {
    std::optional<BatchEvent> event;
    /// The tokens of its prompt that have been read.
    std::int64_t read = 0;
  };

  SharedBatcher(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
                const std::optional<Tokenizer>& tokenizer);

  const SchedulerLimits& limits() const { return engine_.limits(); }

 private:
  struct Mailbox {
    /// Until the batcher has it.
    GenerationRequest request;
    std::deque<BatchEvent> events;
    std::int64_t read = 0;
    bool is_abandoned = false;
  };

  void step(std::unique_lock<std::mutex>& lock);
  void update_requests();

  Engine engine_;
  /// It belongs to the thread that is stepping.
  Batcher batcher_;

  /// Guards the rest, and every mailbox. It is not held during a step.
  std::mutex mutex_;
  std::condition_variable step_ended_;
  bool is_stepping_ = false;
  std::deque<std::shared_ptr<Mailbox>> arrivals_;
  std::map<RequestId, std::shared_ptr<Mailbox>> submitted_;
};

/// One request, which joins the queue when it is first polled, and is given up with this object.
class SharedBatcher::Ticket {
 public:
  /// Throws what Batcher::check() does.
  Ticket(SharedBatcher& shared, GenerationRequest request);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  /// Returns after at most one step of its own, or one heartbeat's wait for another thread's.
  News poll();

 private:
  SharedBatcher& shared_;
  std::shared_ptr<Mailbox> mailbox_;
  bool has_arrived_ = false;
};

}  // namespace treadle::api
