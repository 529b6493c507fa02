#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "cluster/message.h"
#include "core/device.h"
#include "nn/batch.h"

namespace treadle::cluster {

/// The values that Batch::enter() hands from one rank's layers to a later rank's: the residual stream, and whatever
/// else the model takes along, such as its rotations.
///
/// Each rank traces the whole model, with the others' layers on absent devices. So all meet the same crossings in the
/// same order, and a number names each. A rank has a buffer for those that start at it, end at it or pass it.
class Crossings {
 public:
  /// `devices` has each rank's.
  Crossings(std::vector<Device*> devices, int rank, std::int64_t chunk);

  /// For one run of the model. It throws UnsupportedError for a value that goes back, or has no row for each token.
  Batch::Carrier carrier();

  /// Before a step of so many tokens: fills the buffers from the rest of a message.
  void read(Reader& message, std::int64_t tokens);

  /// After it: ends a message with what later ranks need.
  void write(Writer& message, std::int64_t tokens) const;

 private:
  struct Crossing {
    std::shared_ptr<Buffer> buffer;
    std::int64_t row_bytes = 0;
    bool goes_on = false;
  };

  Tensor carry(int number, const Tensor& rows, const Tensor& value);
  Crossing& crossing(int number, std::int64_t row_bytes);
  Device& own() const { return *devices_[rank_]; }

  std::vector<Device*> devices_;
  int rank_;
  std::int64_t chunk_;
  std::map<int, Crossing> crossings_;
};

}  // namespace treadle::cluster
