#include "nn/cached_batch.h"

#include <utility>

#include "base/fail.h"
#include "treadle/ops/index.h"
#include "treadle/ops/shape.h"

namespace treadle {

CachedBatch::CachedBatch(Tensor tokens, std::vector<LayerInputs> layers)
    : Batch(std::move(tokens), {}), layers_(std::move(layers)), narrowing_layer_(std::ssize(layers_)) {
  if (!layers_.back().wanted_indices) return;
  --narrowing_layer_;
  while (layers_.at(narrowing_layer_).state.kind == StateKind::shared) --narrowing_layer_;
}

Tensor CachedBatch::kept_rows(std::int64_t layer, const Tensor& x) const {
  if (layer != narrowing_layer_) return x;
  const Tensor kept = take_rows(flat_rows(x), layers_[layer].wanted_indices);
  Shape shape = x.shape();
  shape[0] = kept.size(0);
  return x.rank() == 2 ? kept : reshape(kept, shape);
}

Tensor CachedBatch::attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                           const AttendOptions& options) {
  const LayerInputs& inputs = layers_.at(layer);
  const bool is_shared = inputs.state.kind == StateKind::shared;
  LayerInputs& holder = layers_.at(is_shared ? inputs.state.owner : layer);
  if (!holder.cache.own.keys) fail<ValueError>("layer {} attends, but its state has no keys and values", layer);
  if (options.relative.table) fail<UnsupportedError>("a cached layer takes a bias by distance, and no other");
  if (!is_shared) holder.cache.own = write_cache(holder.cache.own, keys, values, holder.all.own);

  // The owner may be on another device. The queries then go to it, since they are far smaller than its pages.
  const TokenPlaces& places = kept_places(layer, holder).own;
  const auto there = [&](const Tensor& value) { return moved_beside(places.positions, value); };
  const Tensor mixed = paged_attention(there(kept_rows(layer, queries)), holder.cache.own, places,
                                       {.scale = options.scale,
                                        .window = holder.state.window,
                                        .soft_cap = options.soft_cap,
                                        .distance_bias = there(options.distance_bias)});
  return moved_beside(kept_places(layer, inputs).own.positions, flat_rows(mixed));
}

Tensor CachedBatch::attend_to_source(std::int64_t layer, const Tensor& queries, float scale) {
  const LayerInputs& inputs = layers_.at(layer);
  if (!inputs.state.cross) fail<ValueError>("layer {} attends to a source, but its state has none", layer);
  return flat_rows(paged_attention(queries, inputs.cache.source, kept_places(layer, inputs).source, {.scale = scale}));
}

RecurrentState CachedBatch::recurrent_state(std::int64_t layer) {
  const LayerInputs& inputs = layers_.at(layer);
  return {inputs.cache.recurrent, inputs.slots, positions_at(layer)};
}

}  // namespace treadle
