#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "engine/scheduler.h"

namespace treadle {

/// Finds the pages that hold the state of a sequence's beginning, by its very tokens. It holds no page itself: it only
/// asks the scheduler's pools to keep them, and they give up the least recently used when they must.
class PrefixCache {
 public:
  struct Match {
    /// The longest, in whole pages, from which the sequence can go on and still give the logits that it wants.
    Prefix prefix;
    /// How many of its tokens some earlier sequence began with, whether or not their state is still there.
    std::int64_t seen = 0;
  };

  explicit PrefixCache(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// The pages are good until the next one is taken.
  Match find(const Sequence& sequence);

  /// Keeps the source and the full pages of a sequence that has run. `slot`, if given, is a held copy of its recurrent
  /// state, and the sequence stands at the end of a page.
  void keep(const Sequence& sequence, PageId slot = kNoPage);

  /// Drops all that is kept of any beginning of the sequence.
  void forget(const Sequence& sequence);

  /// What its own memory grows with.
  std::size_t node_count() const { return nodes_.size(); }

 private:
  /// A page's worth of tokens, after those of its ancestors. A source's pages come before the decoder's.
  struct Node {
    /// Higher than its parent's. The root's is 0.
    std::uint64_t id = 0;
    ByPool<KeptPage> pages;
  };

  struct Path {
    std::vector<Node*> source;
    std::vector<Node*> tokens;
  };

  enum class Missing : std::uint8_t { stop, make };

  Path walk(const Sequence& sequence, std::int64_t tokens, Missing missing);
  bool has(const Node& node, Pool pool) const { return scheduler_.pages(pool).still_has(node.pages[pool]); }
  void put(Node& node, Pool pool, PageId page);
  /// Drops the nodes that lead to no page.
  void sweep();

  Scheduler& scheduler_;
  /// By the parent's id and the node's own tokens.
  std::map<std::pair<std::uint64_t, std::vector<TokenId>>, Node> nodes_;
  std::uint64_t last_id_ = 0;
  std::size_t next_sweep_ = 0;
};

}  // namespace treadle
