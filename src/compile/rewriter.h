#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/graph.h"

namespace treadle {

/// Merges nodes of a graph where that cannot change a result, so that fusion rules need only recognise their patterns.
/// Nodes keep their indices until finish().
class Rewriter {
 public:
  /// `fallback` will run the nodes that their own device refuses. It may be null.
  Rewriter(const Graph& graph, const Device* fallback);

  std::size_t size() const { return nodes_.size(); }

  /// Null if the node was merged into another.
  const Node* node(std::size_t index) const;

  /// The node whose only result is `value`, if that is a temporary which one operand reads, as it was written.
  std::optional<std::size_t> private_producer(const Tensor& value) const;

  /// The last node before `index` that reads the buffer of `value`.
  std::optional<std::size_t> previous_reader(const Tensor& value, std::size_t index) const;

  /// Puts `merged` in place of node `at`, and drops `others`. Does nothing and returns false unless all have the same
  /// device and live rows, the others can move to `at` past the nodes between, and the merged node has a kernel.
  bool merge(std::size_t at, std::initializer_list<std::size_t> others, Node merged);

  std::vector<Node> finish() &&;

 private:
  struct Uses {
    std::multiset<std::size_t> reads;
    std::multiset<std::size_t> writes;
  };

  const Uses& uses(const Tensor& value) const;
  bool can_move(std::size_t from, std::size_t to) const;
  bool has_kernel(const Node& merged, std::size_t at, std::initializer_list<std::size_t> others) const;
  void insert(std::size_t index, Node node);
  void remove(std::size_t index);

  const Device* fallback_;
  std::vector<std::optional<Node>> nodes_;
  std::unordered_map<const Buffer*, Uses> uses_;
  /// The buffers of the graph's inputs and outputs.
  std::unordered_set<const Buffer*> exposed_;
};

/// Whether the two are the same elements in the same order.
bool same_view(const Tensor& a, const Tensor& b);

}  // namespace treadle
