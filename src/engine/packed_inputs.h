#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/input_lists.h"
#include "nn/packed_batch.h"
#include "text/tokenizer/token_id.h"

namespace treadle {

/// One whole sequence.
struct PackedText {
  std::span<const TokenId> tokens;
  /// One for each token, or empty for zeros.
  std::span<const std::int32_t> segments;
};

/// The shape of a PackedBatch.
struct PackedBucket {
  std::int64_t tokens = 0;
  std::int64_t sequences = 0;

  auto operator<=>(const PackedBucket&) const = default;
};

/// The data of the cache-free batch at hand, with a copy on each device.
class PackedInputs {
 public:
  /// `layers` has the device of each.
  PackedInputs(std::int64_t most_tokens, std::span<Device* const> layers);

  /// Uploads texts, end to end, and returns their exact shape. Allocates nothing. Throws ValueError if there is none or
  /// one is empty, and LimitError for too many tokens.
  PackedBucket stage(std::span<const PackedText> texts);

  /// A program that is traced on this serves all texts that fit the bucket, neither of whose sizes may be above
  /// `most_tokens`. `states` are the model's, or none for the encoder of an encoder-decoder.
  PackedBatch batch(const PackedBucket& bucket, std::span<const LayerState> states) const;

 private:
  enum List : std::uint8_t { kTokens, kSegments, kPositions, kSequences, kOffsets, kTokenCount, kLists };

  /// Of each list. The offsets need one more than there are tokens.
  std::int64_t room_;
  std::vector<Device*> layers_;
  InputLists lists_;
};

}  // namespace treadle
