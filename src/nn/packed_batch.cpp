#include "nn/packed_batch.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "core/tensor_data.h"
#include "ops/sizes_around.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

/// attention() counts from the query to the key, so the farthest distance is its first row.
RelativePositions by_offset(const Tensor& distance_bias) {
  return {.table = flip(transpose(distance_bias, 0, 1), 0), .origin = distance_bias.size(1) - 1};
}

}  // namespace

PackedBatch::PackedBatch(Tensor tokens, Tensor segments, std::vector<Packing> packings,
                         std::span<const LayerState> states)
    : Batch(std::move(tokens), std::move(segments)),
      packings_(std::move(packings)),
      states_(states.begin(), states.end()) {
  for (const LayerState& state : states) {
    if (state.kind == StateKind::shared) shared_.try_emplace(state.owner);
  }
}

const Packing& PackedBatch::packing(std::int64_t layer) const {
  return packings_.at(std::min(layer, std::ssize(packings_) - 1));
}

Tensor PackedBatch::attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values,
                           const AttendOptions& options) {
  LayerState state = state_of(layer);
  KeysAndValues seen{keys, values};
  if (state.kind == StateKind::shared) {
    seen = shared_.at(state.owner);
    enter(layer, seen.keys, seen.values);
    state = state_of(state.owner);
  } else if (shared_.contains(layer)) {
    shared_[layer] = seen;
  }

  // An encoder may stay on one device while the layers of its decoder are spread.
  const auto is_there = [&](const Packing& copy) { return &copy.offsets.device() == &queries.device(); };
  const auto here = std::ranges::find_if(packings_, is_there);
  if (here == packings_.end()) fail<DeviceError>("layer {} attends on a device that has none of the batch", layer);

  AttentionOptions all{.scale = options.scale,
                       .causal = state.kind != StateKind::none,
                       .soft_cap = options.soft_cap,
                       .relative = options.distance_bias ? by_offset(options.distance_bias) : options.relative,
                       .query_offsets = here->offsets};
  if (state.kind == StateKind::windowed) all.window.before = state.window - 1;
  const Tensor mixed = flat_rows(attention(queries, seen.keys, seen.values, all));
  const Tensor& count = queries.data().live_rows;
  return count ? with_live_rows(mixed, count) : mixed;
}

Tensor PackedBatch::attend_to_source(std::int64_t /*layer*/, const Tensor& /*queries*/, float /*scale*/) {
  fail<UnsupportedError>("the decoder of an encoder-decoder runs only in the engine, which keeps its source");
}

RecurrentState PackedBatch::recurrent_state(std::int64_t layer) {
  const auto& [positions, sequences, offsets] = packing(layer);
  RecurrentState state{.slots = sequences, .positions = positions, .is_transient = true};
  for (const Shape& shape : states_.at(layer).shapes) {
    state.tensors.push_back(empty(ops::with_new_axis(shape, 0, offsets.count() - 1), DType::f32, offsets.device()));
  }
  return state;
}

}  // namespace treadle
