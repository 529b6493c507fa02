#pragma once

#include <cstdint>
#include <vector>

#include "nn/batch.h"
#include "nn/layer_state.h"
#include "ops/paged_attention.h"

namespace treadle {

/// The tensors that hold one layer's state for all sequences. Those that its LayerState does not call for are absent.
struct LayerCache {
  KvPages own;
  KvPages source;
  std::vector<Tensor> recurrent;
};

/// Where some rows of a step find their sequences' pages.
struct RowPlaces {
  /// Has a page table only if the layer has pages of its own.
  TokenPlaces own;
  /// Each row stands at its source's last position, from where it sees all of it.
  TokenPlaces source;
};

/// What one layer is given of a step, all on the device that runs it.
struct LayerInputs {
  LayerState state;
  LayerCache cache;
  /// i32 [tokens]: each token's slot of the recurrent state.
  Tensor slots;
  RowPlaces all;
  /// i32 [rows]: the tokens whose results are wanted, of which there may be none. No tensor stands for all of them.
  Tensor wanted_indices;
  RowPlaces wanted;
};

/// One step of the engine: the next tokens of some sequences, with the memory of all that came before them.
class CachedBatch final : public Batch {
 public:
  CachedBatch(Tensor tokens, std::vector<LayerInputs> layers);

  Tensor kept_rows(std::int64_t layer, const Tensor& x) const override;
  Tensor attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                const AttendOptions& options) override;
  Tensor attend_to_source(std::int64_t layer, const Tensor& queries, float scale) override;
  RecurrentState recurrent_state(std::int64_t layer) override;

 private:
  /// Those of the rows that the layer before it kept.
  const Tensor& positions_at(std::int64_t layer) const override {
    return kept_places(layer - 1, layers_.at(layer)).own.positions;
  }

  /// The places, among the pages of `holder`, of the rows that `layer` keeps.
  const RowPlaces& kept_places(std::int64_t layer, const LayerInputs& holder) const {
    return layer >= narrowing_layer_ ? holder.wanted : holder.all;
  }

  std::vector<LayerInputs> layers_;
  /// Keeps only the wanted rows. It lies past the last layer if all are wanted.
  std::int64_t narrowing_layer_;
};

}  // namespace treadle
