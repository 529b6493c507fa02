#include "compile/dead_nodes.h"

#include <algorithm>
#include <unordered_set>

#include "core/tensor_data.h"
#include "ops/transfer.h"

namespace treadle {

Graph without_dead_nodes(const Graph& graph) {
  // The buffers that matter after the node at hand.
  std::unordered_set<const Buffer*> needed;
  const auto need = [&](const Tensor& value) { needed.insert(value.data().buffer.get()); };
  const auto is_needed = [&](const Tensor& value) {
    return !is_traced(value) || needed.contains(value.data().buffer.get());
  };
  const auto may_be_indices = [](const Tensor& value) {
    return value.dtype() == DType::i32 || value.dtype() == DType::i64;
  };
  const auto is_empty = [](const Tensor& value) { return value.count() == 0; };

  std::ranges::for_each(graph.inputs, need);
  std::ranges::for_each(graph.outputs, need);
  Graph kept{graph.inputs, {}, graph.outputs};
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    // Such a node is not launched eagerly either.
    if (std::ranges::all_of(node.outputs, is_empty)) continue;
    const bool may_check = std::ranges::any_of(node.inputs, may_be_indices) && !ops::is_transfer(node.op);
    if (std::ranges::none_of(node.outputs, is_needed) && !may_check) continue;
    std::ranges::for_each(node.inputs, need);
    if (node.live_rows) need(node.live_rows);
    kept.nodes.push_back(node);
  }
  std::ranges::reverse(kept.nodes);
  return kept;
}

}  // namespace treadle
