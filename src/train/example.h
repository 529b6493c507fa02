#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "text/tokenizer/token_id.h"

namespace treadle::train {

/// One sequence to learn from.
struct Passage {
  std::vector<TokenId> tokens;
  /// For each token, whether predicting it counts towards the loss. The first never does.
  std::vector<bool> learned;

  std::int64_t learned_count() const { return std::ranges::count(learned, true); }
};

/// One line of the data. A chat has several passages if its template rewrites earlier turns.
using Example = std::vector<Passage>;

}  // namespace treadle::train
