#include "engine/step_inputs.h"

#include <utility>

#include "base/sizes.h"
#include "engine/state_layout.h"

namespace treadle {

StepInputs::StepInputs(const SchedulerLimits& limits, std::span<Device* const> layers)
    : chunk_(limits.chunk), layers_(layers.begin(), layers.end()), lists_(kLists, chunk_, layers) {
  for (const Pool pool : {kFullPool, kWindowPool, kSourcePool}) {
    if (limits.pages[pool] > 0) tables_[pool].emplace(chunk_, ceil_divide(limits.context, kPageTokens), layers);
  }
  rows_.reserve(chunk_);
}

Bucket StepInputs::stage(std::span<const Slice> step) {
  std::int64_t count = 0;
  for (const Slice& slice : step) count += slice.stop - slice.start;
  lists_.clear(round_to_bucket(count, chunk_));
  rows_.clear();

  for (std::int64_t index = 0; index < std::ssize(step); ++index) {
    const Sequence& sequence = *step[index].sequence;
    for (const Pool pool : kPools) {
      if (tables_[pool]) tables_[pool]->set_row(index, sequence.pages[pool]);
    }
    const auto put_row = [&](int rows, std::int64_t position) {
      lists_.put(rows + kPositions, position);
      lists_.put(rows + kSequences, index);
      lists_.put(rows + kSourceEnds, std::ssize(sequence.source) - 1);
    };
    for (std::int64_t position = step[index].start; position < step[index].stop; ++position) {
      if (position >= sequence.first_wanted) {
        rows_.push_back({&sequence, position});
        lists_.put(kWantedIndices, lists_.size(kTokens));
        put_row(kWanted, position);
      }
      lists_.put(kTokens, sequence.tokens[position]);
      for (const PageId slot : sequence.pages[kSlotPool]) lists_.put(kSlots, slot);
      put_row(kAll, position);
    }
  }
  lists_.put(int{kAll} + kCount, count);
  lists_.put(int{kWanted} + kCount, std::ssize(rows_));
  lists_.upload();
  return {count, std::ssize(rows_), std::ssize(rows_) == count};
}

CachedBatch StepInputs::batch(const Bucket& bucket, std::span<const LayerState> states,
                              std::span<const LayerCache> cache) const {
  const std::int64_t room = round_to_bucket(bucket.tokens, chunk_);
  Tensor tokens;
  std::vector<LayerInputs> layers;
  for (std::size_t layer = 0; layer < states.size(); ++layer) {
    const Device& device = *layers_[layer];
    const auto list_of = [&](int rows, int list) {
      return lists_.live_view(list, rows == kAll ? bucket.tokens : bucket.rows, rows + kCount, room, device);
    };
    const auto table_of = [&](std::optional<Pool> pool) {
      return pool && tables_[*pool] ? tables_[*pool]->on(device) : Tensor();
    };
    const auto places_of = [&](int rows) -> RowPlaces {
      const Tensor sequences = list_of(rows, rows + kSequences);
      return {TokenPlaces{list_of(rows, rows + kPositions), sequences, table_of(pool_of(states[layer]))},
              TokenPlaces{list_of(rows, rows + kSourceEnds), sequences, table_of(kSourcePool)}};
    };

    if (!tokens) tokens = list_of(kAll, kTokens);
    layers.push_back({states[layer], cache[layer], list_of(kAll, kSlots), places_of(kAll)});
    if (bucket.wants_all) continue;
    layers.back().wanted_indices = list_of(kWanted, kWantedIndices);
    layers.back().wanted = places_of(kWanted);
  }
  return {tokens, std::move(layers)};
}

}  // namespace treadle
