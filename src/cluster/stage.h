#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "cluster/assignment.h"
#include "cluster/crossings.h"

namespace treadle::cluster {

/// One rank's layers with their state, as a link of the ring. Each order is carried out, and then passed on to the next
/// rank. The last rank answers rank 0: a step with the hidden states of its wanted rows, and a stop with the same.
class Stage {
 public:
  /// Loads this rank's weights, and no others.
  Stage(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options,
        const Assignment& assignment);

  /// Its head works only on rank 0.
  const Model& model() const { return *model_; }
  const Runner& runner() const { return runner_; }

  /// Returns the rows that the step wants.
  std::span<const LogitRow> step(std::span<const Slice> slices);
  void copy_slot(PageId from, PageId to);
  void stop();

  /// Waits for an order from the rank before, and carries it out. False if it was to stop.
  bool obey();

 private:
  enum class Order : std::uint8_t { step, copy_slot, stop };

  bool is_last() const { return peers_.rank() + 1 == peers_.size(); }
  void pass_on(Writer& message) { peers_.send(is_last() ? 0 : peers_.rank() + 1, message.finish()); }
  std::vector<Slice> read_slices(Reader& message);

  Peers& peers_;
  std::int64_t width_;
  std::vector<Device*> rank_devices_;
  LayerDevices layer_devices_;
  Crossings crossings_;
  std::shared_ptr<const Model> model_;
  Runner runner_;
  /// Stand for rank 0's in the step at hand.
  std::deque<Sequence> sequences_;
};

}  // namespace treadle::cluster
