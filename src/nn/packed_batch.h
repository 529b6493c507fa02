#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "nn/batch.h"
#include "nn/layer_state.h"

namespace treadle {

/// How whole sequences lie end to end. All are i32.
struct Packing {
  /// [tokens]: the token's position in its sequence, and the number of that sequence. Both may have live rows.
  Tensor positions;
  Tensor sequences;
  /// [sequences + 1]: sequence s has the tokens from offsets[s] up to offsets[s + 1]. The last ones may be empty.
  Tensor offsets;
};

/// The cache-free mode, for encoders, embeddings and training: whole sequences, of which nothing is remembered. Every
/// row is kept.
class PackedBatch final : public Batch {
 public:
  /// `packings` has a copy on the device of each layer; any further layers lie with the last. A layer that `states`
  /// does not reach is an encoder's, of StateKind::none.
  PackedBatch(Tensor tokens, Tensor segments, std::vector<Packing> packings, std::span<const LayerState> states);

  /// The copy on a layer's device.
  const Packing& packing(std::int64_t layer) const;

  Tensor kept_rows(std::int64_t /*layer*/, const Tensor& x) const override { return x; }
  Tensor attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                const AttendOptions& options) override;
  /// Throws UnsupportedError.
  Tensor attend_to_source(std::int64_t layer, const Tensor& queries, float scale) override;
  RecurrentState recurrent_state(std::int64_t layer) override;

 private:
  const Tensor& positions_at(std::int64_t layer) const override { return packing(layer).positions; }
  LayerState state_of(std::int64_t layer) const { return layer < std::ssize(states_) ? states_[layer] : LayerState(); }

  std::vector<Packing> packings_;
  std::vector<LayerState> states_;
  /// Of the layers that a later one shares.
  std::map<std::int64_t, KeysAndValues> shared_;
};

}  // namespace treadle
