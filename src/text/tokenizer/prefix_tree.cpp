#include "text/tokenizer/prefix_tree.h"

#include <algorithm>
#include <queue>
#include <span>

namespace treadle {

PrefixTree::PrefixTree(std::vector<Entry> entries) : labels_(1, '\0') {
  std::sort(entries.begin(), entries.end(),
            [](const Entry& left, const Entry& right) { return left.text < right.text; });

  /// A node to be: the entries that share their first `depth` bytes.
  struct Branch {
    std::span<const Entry> entries;
    std::size_t depth = 0;
  };
  std::queue<Branch> waiting;
  for (waiting.push({entries, 0}); !waiting.empty(); waiting.pop()) {
    std::span<const Entry> rest = waiting.front().entries;
    const std::size_t depth = waiting.front().depth;
    Node node{.first_child = static_cast<std::uint32_t>(labels_.size())};
    for (; !rest.empty() && rest[0].text.size() == depth; rest = rest.subspan(1)) {
      node.value = std::max(node.value, rest[0].value);
    }
    nodes_.push_back(node);
    while (!rest.empty()) {
      const char label = rest[0].text[depth];
      const auto end = std::ranges::partition_point(rest, [&](const Entry& each) { return each.text[depth] == label; });
      labels_ += label;
      waiting.push({{rest.begin(), end}, depth + 1});
      rest = {end, rest.end()};
    }
  }
  nodes_.push_back({.first_child = static_cast<std::uint32_t>(labels_.size())});
}

}  // namespace treadle
