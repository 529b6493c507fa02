#pragma once

// A job whose ranks are threads.

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cluster/pipeline.h"

namespace treadle::test {

/// The messages on their way, by sender and receiver.
struct Mail {
  std::mutex mutex;
  std::map<std::pair<int, int>, std::deque<cluster::Bytes>> queues;
};

class MailTransport final : public cluster::Transport {
 public:
  MailTransport(Mail& mail, int rank, int size) : mail_(mail), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string host() const override { return "host" + std::to_string(rank_); }

  void send(int to, cluster::Bytes message) override {
    const std::scoped_lock lock(mail_.mutex);
    mail_.queues[{rank_, to}].push_back(std::move(message));
  }

  std::optional<cluster::Bytes> receive(int from) override {
    const std::scoped_lock lock(mail_.mutex);
    std::deque<cluster::Bytes>& queue = mail_.queues[{from, rank_}];
    if (queue.empty()) return std::nullopt;
    cluster::Bytes message = std::move(queue.front());
    queue.pop_front();
    return message;
  }

  bool progress() override { return false; }
  void close() override {}

 private:
  Mail& mail_;
  int rank_;
  int size_;
};

/// What one rank was started with.
struct RankSetup {
  const Checkpoint* checkpoint = nullptr;
  EngineOptions options;
  Devices devices = cpu();
};

/// So many ranks that are alike, with equal shares.
inline std::vector<RankSetup> alike(int ranks, const Checkpoint& checkpoint, const EngineOptions& options = {}) {
  return std::vector<RankSetup>(ranks, {&checkpoint, options, Devices({&cpu()}, std::vector<double>(ranks, 1))});
}

/// All the ranks but the first start at once. It must outlive the engine.
class ThreadJob {
 public:
  explicit ThreadJob(std::vector<RankSetup> setups) : setups_(std::move(setups)) {
    const int size = static_cast<int>(setups_.size());
    for (int rank = 0; rank < size; ++rank) {
      cluster::Peers& peers = peers_.emplace_back(std::make_unique<MailTransport>(mail_, rank, size));
      if (rank > 0) threads_.emplace_back([&peers, &own = setups_[rank]] { follow(peers, own); });
    }
  }

  ~ThreadJob() {
    for (cluster::Peers& peers : peers_) peers.give_up("the test is over");
  }

  std::unique_ptr<Engine> lead() {
    const RankSetup& own = setups_.front();
    return cluster::lead(peers_.front(), *own.checkpoint, own.devices, own.options);
  }

 private:
  static void follow(cluster::Peers& peers, const RankSetup& own) {
    try {
      cluster::follow(peers, *own.checkpoint, own.devices, own.options);
    } catch (const Error& error) {
      peers.report(error.what());
    }
  }

  std::vector<RankSetup> setups_;
  Mail mail_;
  std::deque<cluster::Peers> peers_;
  std::vector<std::jthread> threads_;
};

}  // namespace treadle::test
