#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "engine/page_manager.h"
#include "engine/pools.h"
#include "text/tokenizer/token_id.h"

namespace treadle {

/// A position that no sequence reaches, for one that wants no logits.
inline constexpr std::int64_t kNoLogits = std::numeric_limits<std::int64_t>::max();

/// Stands for the position of the last token that a sequence has when it is given.
inline constexpr std::int64_t kLastToken = -1;

/// A text on its way through the model. Only its scheduler changes it.
struct Sequence {
  std::vector<TokenId> tokens;
  /// How many of them are in the cache.
  std::int64_t computed = 0;
  /// Logits are wanted at this position and at all later ones.
  std::int64_t first_wanted = kNoLogits;

  /// What an encoder-decoder reads. `tokens` are then the decoder's.
  std::vector<TokenId> source;
  /// Whether the source has yet to go into the cache, which it does in the sequence's next step.
  bool needs_encoding = false;

  /// Entry i holds the positions from i * kPageTokens on. Those that a window has left behind are kNoPage.
  ByPool<std::vector<PageId>> pages;

  std::int64_t pending() const { return std::ssize(tokens) - computed; }
};

/// The state of a sequence's beginning, in pages that another has left.
struct Prefix {
  std::int64_t tokens = 0;
  /// As in a Sequence. A source is here whole or not at all.
  ByPool<std::vector<PageId>> pages;
};

/// The positions [start, stop) of a sequence, as a part of one step. The sequence has pages for them.
struct Slice {
  Sequence* sequence = nullptr;
  std::int64_t start = 0;
  std::int64_t stop = 0;

  /// How many rows of logits it gives. They are those of its last positions.
  std::int64_t rows() const { return stop - std::clamp(sequence->first_wanted, start, stop); }
};

}  // namespace treadle
