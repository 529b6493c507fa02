#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

/// Finds which of many strings a text starts with, in time proportional to the longest that nearly fits.
class PrefixTree {
 public:
  struct Entry {
    std::string_view text;
    /// Not negative.
    std::int32_t value = 0;
  };

  struct Match {
    std::size_t length = 0;
    std::int32_t value = 0;
  };

  /// Keeps no reference to the texts. An empty one never matches, and of equal ones the highest value counts.
  explicit PrefixTree(std::vector<Entry> entries = {});

  /// Calls `visit` with each entry that `text` starts with, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, Visit visit) const {
    std::size_t node = 0;
    for (std::size_t length = 1; length <= text.size(); ++length) {
      const std::size_t first = nodes_[node].first_child;
      const std::string_view children(labels_.data() + first, nodes_[node + 1].first_child - first);
      const std::size_t child = children.find(text[length - 1]);
      if (child == std::string_view::npos) return;
      node = first + child;
      if (nodes_[node].value >= 0) visit(Match{length, nodes_[node].value});
    }
  }

  std::optional<Match> longest_prefix(std::string_view text) const {
    std::optional<Match> longest;
    for_each_prefix(text, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  struct Node {
    std::uint32_t first_child = 0;
    std::int32_t value = -1;
  };

  /// Level by level, so a node's children end where those of the next node begin. A spare node closes the list.
  std::vector<Node> nodes_;
  /// The byte that leads to each node.
  std::string labels_;
};

}  // namespace treadle
