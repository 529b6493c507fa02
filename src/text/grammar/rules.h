#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace treadle::grammar {

using NodeId = std::int32_t;

// Every grammar starts with these three nodes.
inline constexpr NodeId kReturn = 0;   ///< ends a rule
inline constexpr NodeId kAccept = 1;   ///< follows the whole text
inline constexpr NodeId kNowhere = 2;  ///< has no way out

inline constexpr std::int64_t kMaxNodes = 250'000;
inline constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

/// How many times something may occur.
struct Count {
  std::int64_t least = 0;
  std::int64_t most = kUnbounded;

  bool empty() const { return least > most; }
  Count operator&(const Count& other) const { return {std::max(least, other.least), std::min(most, other.most)}; }
  auto operator<=>(const Count&) const = default;
};

/// Reads one byte of a range.
struct Edge {
  std::uint8_t first = 0;
  std::uint8_t last = 0;
  /// The byte may come from a special token.
  bool literal = false;
  NodeId to = kNowhere;

  bool holds(std::uint8_t byte) const { return first <= byte && byte <= last; }
};

struct Node {
  enum class Kind : std::uint8_t {
    plain,  ///< takes one of `edges`, or of `jumps`, which read nothing
    call,   ///< reads the rule at `inner`, and goes on at `next`
    loop,   ///< goes round by `inner` as often as `count` says, and on at `next`; a rule is in one loop at a time
  };

  Kind kind = Kind::plain;
  /// Any characters that need no escape may follow, as many as `count` and the loop around it leave room for.
  bool open_string = false;
  NodeId inner = kNowhere;
  NodeId next = kNowhere;
  Count count;
  std::vector<Edge> edges;
  std::vector<NodeId> jumps;
};

/// A grammar as a graph over bytes. A rule is the paths from some node to kReturn, and reads a byte before it calls
/// itself. Graphs are built from the end: most functions take the node that follows, and return the one to start at.
struct Rules {
  std::vector<Node> nodes = std::vector<Node>(3);
  NodeId start = kNowhere;

  /// Throws LimitError past kMaxNodes.
  NodeId add(Node node = {});
  NodeId range(std::uint8_t first, std::uint8_t last, NodeId next);
  NodeId any_byte_of(std::string_view bytes, NodeId next);
  NodeId text(std::string_view text, NodeId next, bool literal = false);
  NodeId either(std::vector<NodeId> options);
  NodeId call(NodeId rule, NodeId next);
  /// Its `inner` is to be set once the way back to it has been built.
  NodeId loop(Count count, NodeId next);
  /// Copies another grammar in, as a rule.
  NodeId include(const Rules& other);

  void connect(NodeId from, std::uint8_t first, std::uint8_t last, NodeId to);
  /// Where a byte leads, from a node whose edges do not overlap.
  NodeId follow(NodeId from, std::uint8_t byte) const;
  /// Makes one byte of such a node lead somewhere else.
  void redirect(NodeId from, std::uint8_t byte, NodeId to, bool literal = false);

  /// Cuts every way into a node from which no rule can end, so that any text that can be begun can be finished. Returns
  /// for each node whether it is still of use. Whatever reaches a loop must be able to go round it.
  std::vector<bool> prune();
};

}  // namespace treadle::grammar
