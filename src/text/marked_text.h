#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace treadle {

/// A prompt that remembers which of its bytes came from a user. The tokenizer never reads a special token from those,
/// in whole or in part; in every other way it treats the text as one string.
struct MarkedText {
  struct Range {
    std::size_t begin = 0;
    std::size_t end = 0;

    bool operator==(const Range&) const = default;
  };

  std::string text;
  /// Byte ranges in rising order, none empty and no two touching.
  std::vector<Range> user_ranges;
};

}  // namespace treadle
