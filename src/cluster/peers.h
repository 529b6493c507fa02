#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cluster/transport.h"

namespace treadle::cluster {

inline constexpr std::chrono::seconds kDefaultPatience{30};

/// The other ranks of a job, as one of them sees them. A thread of its own moves messages while the rank computes, and
/// sleeps between polls, since MPI's own waits spin. Any thread may call any function.
///
/// Rank 0 and each other rank exchange heartbeats, however busy they are. The job has failed for a rank that hears
/// nothing from such a partner for the length of `patience`, and for rank 0 when another reports an error.
class Peers {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Peers(std::unique_ptr<Transport> transport, Clock::duration patience = kDefaultPatience);
  ~Peers() { stop(); }

  int rank() const { return rank_; }
  int size() const { return size_; }
  const std::string& host() const { return host_; }

  /// Does not wait. Throws LimitError for a message that is too long.
  void send(int to, Bytes message);

  /// Waits for that rank's next message. Both this and check() throw DeviceError, with the cause, if the job has
  /// failed.
  Bytes receive(int from);
  void check() const;
  bool has_failed() const;

  /// Tells rank 0 why this rank cannot go on.
  void report(const std::string& error);

  /// Makes the job fail for this rank, unless it has already.
  void give_up(const std::string& cause);

  /// Replaces the function that is told of the failure: at once if there has been one, and otherwise before any call
  /// throws. It must call nothing here.
  void on_failure(std::function<void(const std::string& cause)> observer);

  /// Ends a job that has gone well, once all the ranks do. No call may follow.
  void close();

 private:
  /// The last byte of each message.
  enum class Kind : std::uint8_t { data, heartbeat, error };

  void post(int to, Kind kind, Bytes message);
  void stop();

  // These are the thread's.
  void run();
  void send_posted();
  void take_arrivals();
  void keep_in_touch(Clock::duration passed);
  /// Returns whether to go on.
  bool sleep(bool is_moving);

  std::unique_ptr<Transport> transport_;
  const int rank_ = transport_->rank();
  const int size_ = transport_->size();
  const std::string host_ = transport_->host();
  const Clock::duration patience_;
  /// For how long each rank has been silent, and this one.
  std::vector<Clock::duration> silence_;

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable needed_;
  std::vector<std::pair<int, Bytes>> outbox_;
  std::vector<std::deque<Bytes>> inboxes_;
  /// When the call of receive() began that is still waiting.
  std::optional<Clock::time_point> waiting_since_;
  std::optional<std::string> failure_;
  std::function<void(const std::string&)> observer_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace treadle::cluster
