#include "engine/packed_inputs.h"

#include <utility>

#include "base/fail.h"

namespace treadle {

PackedInputs::PackedInputs(std::int64_t most_tokens, std::span<Device* const> layers)
    : room_(most_tokens + 1), layers_(layers.begin(), layers.end()), lists_(kLists, room_, layers) {}

PackedBucket PackedInputs::stage(std::span<const PackedText> texts) {
  if (texts.empty()) fail<ValueError>("a batch needs at least one text");
  lists_.clear(room_);
  for (std::int64_t index = 0; index < std::ssize(texts); ++index) {
    const auto& [tokens, segments] = texts[index];
    if (tokens.empty() || (!segments.empty() && segments.size() != tokens.size())) {
      fail<ValueError>("text {} of a batch has {} tokens and {} segment ids", index, tokens.size(), segments.size());
    }
    if (lists_.size(kTokens) + std::ssize(tokens) >= room_) fail<LimitError>("a batch holds {} tokens", room_ - 1);
    lists_.put(kOffsets, lists_.size(kTokens));
    for (std::int64_t position = 0; position < std::ssize(tokens); ++position) {
      lists_.put(kTokens, tokens[position]);
      lists_.put(kSegments, segments.empty() ? 0 : segments[position]);
      lists_.put(kPositions, position);
      lists_.put(kSequences, index);
    }
  }
  const std::int64_t count = lists_.size(kTokens);
  while (lists_.size(kOffsets) < room_) lists_.put(kOffsets, count);
  lists_.put(kTokenCount, count);
  lists_.upload();
  return {count, std::ssize(texts)};
}

PackedBatch PackedInputs::batch(const PackedBucket& bucket, std::span<const LayerState> states) const {
  const auto rows = [&](List list, const Device* device) {
    return lists_.live_view(list, bucket.tokens, kTokenCount, room_, *device);
  };
  std::vector<Packing> packings;
  for (const Device* device : layers_) {
    packings.push_back({rows(kPositions, device), rows(kSequences, device),
                        lists_.view(kOffsets, bucket.sequences + 1, room_, *device)});
  }
  return {rows(kTokens, layers_.front()), rows(kSegments, layers_.front()), std::move(packings), states};
}

}  // namespace treadle
