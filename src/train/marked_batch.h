#pragma once

#include <cstdint>

#include "autograd/recompute.h"
#include "nn/packed_batch.h"

namespace treadle::train {

/// A PackedBatch that ends a segment of the tape whenever the model enters a new layer.
class MarkedBatch final : public Batch {
 public:
  explicit MarkedBatch(PackedBatch& batch) : Batch(batch.tokens(), batch.segments()), batch_(batch) {}

  Tensor kept_rows(std::int64_t layer, const Tensor& x) const override { return batch_.kept_rows(layer, x); }

  Tensor attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                const AttendOptions& options) override {
    return batch_.attend(layer, queries, keys, values, options);
  }

  Tensor attend_to_source(std::int64_t layer, const Tensor& queries, float scale) override {
    return batch_.attend_to_source(layer, queries, scale);
  }

  RecurrentState recurrent_state(std::int64_t layer) override { return batch_.recurrent_state(layer); }

 private:
  /// enter() asks for these.
  const Tensor& positions_at(std::int64_t layer) const override {
    for (; layer_ < layer; ++layer_) end_tape_segment();
    return batch_.packing(layer).positions;
  }

  PackedBatch& batch_;
  mutable std::int64_t layer_ = 0;
};

}  // namespace treadle::train
