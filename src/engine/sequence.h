#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "engine/page_manager.h"
#include "text/tokenizer/token_id.h"

namespace treadle {

/// A position that no sequence reaches, for one that wants no logits.
inline constexpr std::int64_t kNoLogits = std::numeric_limits<std::int64_t>::max();

/// A text on its way through the model. Only its scheduler changes it.
struct Sequence {
  std::vector<TokenId> tokens;
  /// How many of them are in the cache.
  std::int64_t computed = 0;
  /// Logits are wanted at this position and at all later ones.
  std::int64_t first_wanted = kNoLogits;
  std::vector<PageId> pages;

  std::int64_t pending() const { return std::ssize(tokens) - computed; }
};

/// The positions [start, stop) of a sequence, as a part of one step. The sequence has pages for them.
struct Slice {
  Sequence* sequence = nullptr;
  std::int64_t start = 0;
  std::int64_t stop = 0;
};

}  // namespace treadle
