#include "cluster/peers.h"

#include <algorithm>

#include "base/fail.h"
#include "cluster/message.h"

namespace treadle::cluster {
namespace {

// A rank that waits polls after a fraction of the time that it has waited. The fraction is smaller where more ranks add
// their delays. So a step is late by little, and a long wait costs a hundred polls a second.
constexpr int kNapFraction = 16;
constexpr Peers::Clock::duration kShortestNap = std::chrono::microseconds(100);
constexpr Peers::Clock::duration kLongestNap = std::chrono::milliseconds(10);

constexpr int kBeatsInPatience = 10;

}  // namespace

Peers::Peers(std::unique_ptr<Transport> transport, Clock::duration patience)
    : transport_(std::move(transport)), patience_(patience), silence_(size_), inboxes_(size_), thread_([this] {
        run();
      }) {}

void Peers::send(int to, Bytes message) {
  if (std::ssize(message) >= kLongestMessage) {
    fail<LimitError>("a step needs a message of {} bytes between ranks. Use a smaller chunk", message.size());
  }
  post(to, Kind::data, std::move(message));
}

Bytes Peers::receive(int from) {
  std::unique_lock lock(mutex_);
  std::deque<Bytes>& inbox = inboxes_.at(from);
  waiting_since_ = Clock::now();
  needed_.notify_one();
  arrived_.wait(lock, [&] { return failure_ || !inbox.empty(); });
  waiting_since_.reset();
  if (failure_) throw DeviceError(*failure_);
  Bytes message = std::move(inbox.front());
  inbox.pop_front();
  return message;
}

void Peers::check() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) throw DeviceError(*failure_);
}

bool Peers::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return failure_.has_value();
}

void Peers::report(const std::string& error) {
  post(0, Kind::error, Writer().put(fmt::format("rank {} on {}: {}", rank_, host_, error)).finish());
}

void Peers::give_up(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (failure_) return;
  failure_ = cause;
  if (observer_) observer_(cause);
  arrived_.notify_all();
}

void Peers::on_failure(std::function<void(const std::string&)> observer) {
  const std::scoped_lock lock(mutex_);
  observer_ = std::move(observer);
  if (failure_ && observer_) observer_(*failure_);
}

void Peers::close() {
  stop();
  transport_->close();
}

void Peers::post(int to, Kind kind, Bytes message) {
  message.push_back(static_cast<std::byte>(kind));
  const std::scoped_lock lock(mutex_);
  outbox_.emplace_back(to, std::move(message));
  needed_.notify_one();
}

void Peers::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    needed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void Peers::run() {
  try {
    Clock::time_point last = Clock::now();
    do {
      send_posted();
      take_arrivals();
      const Clock::time_point now = Clock::now();
      keep_in_touch(now - std::exchange(last, now));
    } while (sleep(transport_->progress()));
    send_posted();
  } catch (const std::exception& error) {
    give_up(fmt::format("rank {} cannot reach the others: {}", rank_, error.what()));
  }
}

void Peers::send_posted() {
  std::unique_lock lock(mutex_);
  std::vector<std::pair<int, Bytes>> posted = std::exchange(outbox_, {});
  lock.unlock();
  for (auto& [to, message] : posted) transport_->send(to, std::move(message));
}

void Peers::take_arrivals() {
  for (int from = 0; from < size_; ++from) {
    if (from == rank_) continue;
    while (std::optional<Bytes> message = transport_->receive(from)) {
      silence_[from] = {};
      const auto kind = static_cast<Kind>(message->at(message->size() - 1));
      message->pop_back();
      if (kind == Kind::error) give_up(Reader(*message).get<std::string>());
      if (kind != Kind::data) continue;
      const std::scoped_lock lock(mutex_);
      inboxes_[from].push_back(*std::move(message));
      arrived_.notify_all();
    }
  }
}

void Peers::keep_in_touch(Clock::duration passed) {
  const Clock::duration beat = patience_ / kBeatsInPatience;
  // A long gap means that this process was stopped, perhaps with the whole job.
  for (Clock::duration& silence : silence_) silence += std::min(passed, beat);
  const bool beats = silence_[rank_] >= beat;
  if (beats) silence_[rank_] = {};

  for (int other = 0; other < size_; ++other) {
    if ((other == 0) == (rank_ == 0)) continue;
    if (beats) post(other, Kind::heartbeat, {});
    if (silence_[other] <= patience_) continue;
    give_up(fmt::format("rank {} has heard nothing from rank {} for {} seconds. Its host or the network may be down",
                        rank_, other, std::chrono::duration<double>(patience_).count()));
  }
}

bool Peers::sleep(bool is_moving) {
  std::unique_lock lock(mutex_);
  if (is_stopping_) return false;
  Clock::duration nap = waiting_since_ ? (Clock::now() - *waiting_since_) / (kNapFraction * (size_ - 1)) : kLongestNap;
  nap = is_moving ? kShortestNap : std::clamp(nap, kShortestNap, kLongestNap);
  if (outbox_.empty()) needed_.wait_for(lock, nap);
  return true;
}

}  // namespace treadle::cluster
