#include "compile/rewriter.h"

#include <algorithm>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"

namespace treadle {
namespace {

const Buffer* buffer_of(const Tensor& tensor) { return tensor.data().buffer.get(); }

std::vector<Tensor> reads_of(const Node& node) {
  std::vector<Tensor> reads = node.inputs;
  if (node.live_rows) reads.push_back(node.live_rows);
  return reads;
}

bool any_between(const std::multiset<std::size_t>& indices, std::size_t a, std::size_t b) {
  const auto next = indices.upper_bound(std::min(a, b));
  return next != indices.end() && *next < std::max(a, b);
}

}  // namespace

bool same_view(const Tensor& a, const Tensor& b) {
  return buffer_of(a) == buffer_of(b) && a.data().offset == b.data().offset && a.data().layout == b.data().layout;
}

Rewriter::Rewriter(const Graph& graph, const Device* fallback) : fallback_(fallback), nodes_(graph.nodes.size()) {
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) insert(index, graph.nodes[index]);
  for (const Tensor& input : graph.inputs) exposed_.insert(buffer_of(input));
  for (const Tensor& output : graph.outputs) exposed_.insert(buffer_of(output));
}

const Node* Rewriter::node(std::size_t index) const {
  const std::optional<Node>& slot = nodes_[index];
  return slot ? &*slot : nullptr;
}

const Rewriter::Uses& Rewriter::uses(const Tensor& value) const { return uses_.at(buffer_of(value)); }

std::optional<std::size_t> Rewriter::private_producer(const Tensor& value) const {
  const Uses& all = uses(value);
  if (!is_traced(value) || exposed_.contains(buffer_of(value)) || all.reads.size() != 1 || all.writes.size() != 1) {
    return std::nullopt;
  }
  const std::size_t index = *all.writes.begin();
  const std::vector<Tensor>& outputs = node(index)->outputs;
  if (outputs.size() != 1 || !same_view(outputs[0], value)) return std::nullopt;
  return index;
}

std::optional<std::size_t> Rewriter::previous_reader(const Tensor& value, std::size_t index) const {
  const std::multiset<std::size_t>& reads = uses(value).reads;
  const auto next = reads.lower_bound(index);
  if (next == reads.begin()) return std::nullopt;
  return *std::prev(next);
}

bool Rewriter::can_move(std::size_t from, std::size_t to) const {
  const Node& moved = *node(from);
  const auto written_between = [&](const Tensor& value) {
    const std::multiset<std::size_t>& writes = uses(value).writes;
    // Nor can a node join one that writes what it reads.
    return any_between(writes, from, to) || writes.contains(to);
  };
  const auto used_between = [&](const Tensor& value) {
    return any_between(uses(value).writes, from, to) || any_between(uses(value).reads, from, to);
  };
  return std::ranges::none_of(reads_of(moved), written_between) && std::ranges::none_of(moved.outputs, used_between);
}

bool Rewriter::has_kernel(const Node& merged, std::size_t at, std::initializer_list<std::size_t> others) const {
  const Device& device = merged.device();
  if (!device.refusal(merged.spec())) return true;
  // No part that the device can run is dragged away from it.
  const auto is_refused = [&](std::size_t part) { return device.refusal(node(part)->spec()).has_value(); };
  return fallback_ != nullptr && is_refused(at) && std::ranges::all_of(others, is_refused) &&
         !fallback_->refusal(merged.spec());
}

bool Rewriter::merge(std::size_t at, std::initializer_list<std::size_t> others, Node merged) {
  merged.live_rows = node(at)->live_rows;
  for (const std::size_t other : others) {
    if (&node(other)->device() != &merged.device()) return false;
    if (!same_live_rows(node(other)->live_rows, merged.live_rows) || !can_move(other, at)) return false;
  }
  if (!has_kernel(merged, at, others)) return false;
  for (const std::size_t other : others) remove(other);
  remove(at);
  insert(at, std::move(merged));
  return true;
}

void Rewriter::insert(std::size_t index, Node node) {
  for (const Tensor& input : reads_of(node)) uses_[buffer_of(input)].reads.insert(index);
  for (const Tensor& output : node.outputs) uses_[buffer_of(output)].writes.insert(index);
  nodes_[index] = std::move(node);
}

void Rewriter::remove(std::size_t index) {
  for (const Tensor& input : reads_of(*node(index))) uses_[buffer_of(input)].reads.erase(index);
  for (const Tensor& output : node(index)->outputs) uses_[buffer_of(output)].writes.erase(index);
  nodes_[index].reset();
}

std::vector<Node> Rewriter::finish() && {
  std::vector<Node> kept;
  for (std::optional<Node>& slot : nodes_) {
    if (slot) kept.push_back(std::move(*slot));
  }
  return kept;
}

}  // namespace treadle
