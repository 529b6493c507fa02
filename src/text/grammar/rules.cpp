#include "text/grammar/rules.h"

#include <ranges>
#include <utility>

#include "base/fail.h"

namespace treadle::grammar {

NodeId Rules::add(Node node) {
  if (std::ssize(nodes) == kMaxNodes) {
    fail<LimitError>("the grammar needs more than the limit of {} nodes, about one for each byte of a name or constant",
                     kMaxNodes);
  }
  nodes.push_back(std::move(node));
  return static_cast<NodeId>(nodes.size() - 1);
}

NodeId Rules::range(std::uint8_t first, std::uint8_t last, NodeId next) {
  return add({.edges = {{first, last, false, next}}});
}

NodeId Rules::any_byte_of(std::string_view bytes, NodeId next) {
  const NodeId node = add();
  for (const std::uint8_t byte : bytes) connect(node, byte, byte, next);
  return node;
}

NodeId Rules::text(std::string_view text, NodeId next, bool literal) {
  for (const std::uint8_t byte : std::views::reverse(text)) next = add({.edges = {{byte, byte, literal, next}}});
  return next;
}

NodeId Rules::either(std::vector<NodeId> options) { return add({.jumps = std::move(options)}); }

NodeId Rules::call(NodeId rule, NodeId next) { return add({.kind = Node::Kind::call, .inner = rule, .next = next}); }

NodeId Rules::loop(Count count, NodeId next) { return add({.kind = Node::Kind::loop, .next = next, .count = count}); }

NodeId Rules::include(const Rules& other) {
  const auto offset = static_cast<NodeId>(nodes.size()) - (kNowhere + 1);
  const auto moved = [&](NodeId id) { return id > kNowhere ? id + offset : id; };
  for (std::size_t id = kNowhere + 1; id < other.nodes.size(); ++id) {
    Node& node = nodes[add(other.nodes[id])];
    node.inner = moved(node.inner);
    node.next = moved(node.next);
    for (Edge& edge : node.edges) edge.to = moved(edge.to);
    for (NodeId& jump : node.jumps) jump = moved(jump);
  }
  return moved(other.start);
}

void Rules::connect(NodeId from, std::uint8_t first, std::uint8_t last, NodeId to) {
  nodes[from].edges.push_back({first, last, false, to});
}

NodeId Rules::follow(NodeId from, std::uint8_t byte) const {
  for (const Edge& edge : nodes[from].edges) {
    if (edge.holds(byte)) return edge.to;
  }
  return kNowhere;
}

void Rules::redirect(NodeId from, std::uint8_t byte, NodeId to, bool literal) {
  std::vector<Edge> edges = {{byte, byte, literal, to}};
  for (const Edge& edge : nodes[from].edges) {
    if (edge.first < byte) edges.emplace_back(edge).last = std::min<int>(edge.last, byte - 1);
    if (edge.last > byte) edges.emplace_back(edge).first = std::max<int>(edge.first, byte + 1);
  }
  nodes[from].edges = std::move(edges);
}

std::vector<bool> Rules::prune() {
  std::vector<std::vector<NodeId>> sources(nodes.size());
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    const Node& node = nodes[id];
    for (const Edge& edge : node.edges) sources[edge.to].push_back(id);
    for (const NodeId jump : node.jumps) sources[jump].push_back(id);
    if (node.kind != Node::Kind::plain) sources[node.next].push_back(id);
    if (node.kind == Node::Kind::call) sources[node.inner].push_back(id);
  }

  std::vector<bool> alive(nodes.size());
  alive[kReturn] = true;
  for (std::vector<NodeId> found = {kReturn}; !found.empty();) {
    const NodeId target = found.back();
    found.pop_back();
    for (const NodeId id : sources[target]) {
      const Node& node = nodes[id];
      if (alive[id] || (node.kind == Node::Kind::call && !(alive[node.inner] && alive[node.next]))) continue;
      alive[id] = true;
      found.push_back(id);
    }
  }

  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    if (!alive[id]) nodes[id] = {};
    std::erase_if(nodes[id].edges, [&](const Edge& edge) { return !alive[edge.to]; });
    std::erase_if(nodes[id].jumps, [&](NodeId jump) { return !alive[jump]; });
  }
  return alive;
}

}  // namespace treadle::grammar
