#include "engine/prefix_cache.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "base/sizes.h"
#include "ops/page_size.h"

namespace treadle {
namespace {

/// A sweep comes once the nodes have doubled, and grown by this many too, so it costs a constant for each node made.
constexpr std::size_t kSpareNodes = 256;

}  // namespace

PrefixCache::Path PrefixCache::walk(const Sequence& sequence, std::int64_t tokens, Missing missing) {
  std::uint64_t parent = 0;
  const auto descend = [&](std::span<const TokenId> own, std::vector<Node*>& nodes) {
    const std::pair key(parent, std::vector(own.begin(), own.end()));
    auto found = nodes_.find(key);
    if (found == nodes_.end()) {
      if (missing == Missing::stop) return false;
      found = nodes_.emplace(key, Node{.id = ++last_id_}).first;
    }
    nodes.push_back(&found->second);
    parent = found->second.id;
    return true;
  };

  Path path;
  // Every page of a source depends on all of its tokens, so the first node has them all, and the others need none.
  std::span<const TokenId> source = sequence.source;
  for (std::int64_t at = 0; at < std::ssize(sequence.source); at += kPageTokens) {
    if (!descend(std::exchange(source, {}), path.source)) return path;
  }
  for (std::int64_t at = 0; at + kPageTokens <= tokens; at += kPageTokens) {
    if (!descend(std::span(sequence.tokens).subspan(at, kPageTokens), path.tokens)) break;
  }
  return path;
}

PrefixCache::Match PrefixCache::find(const Sequence& sequence) {
  const Path path = walk(sequence, std::min(sequence.first_wanted, std::ssize(sequence.tokens) - 1), Missing::stop);
  Match match{.seen = std::ssize(path.tokens) * kPageTokens};
  const auto has_source = [&](const Node* node) { return has(*node, kSourcePool); };
  if (std::ranges::count_if(path.source, has_source) < ceil_divide(std::ssize(sequence.source), kPageTokens)) {
    return match;
  }

  const auto lacks = [&](const Node* node, Pool pool) { return scheduler_.uses(pool) && !has(*node, pool); };
  const auto first_seen = [&](std::int64_t pages) {
    return first_page_seen(pages * kPageTokens, scheduler_.limits().window);
  };
  std::int64_t usable = 0;
  std::int64_t window_gap = -1;
  for (std::int64_t page = 0; page < std::ssize(path.tokens) && !lacks(path.tokens[page], kFullPool); ++page) {
    if (lacks(path.tokens[page], kWindowPool)) window_gap = page;
    if (window_gap < first_seen(page + 1) && !lacks(path.tokens[page], kSlotPool)) usable = page + 1;
  }

  Prefix& prefix = match.prefix;
  prefix.tokens = usable * kPageTokens;
  const auto add = [&](const Node* node, Pool pool) {
    if (scheduler_.uses(pool)) prefix.pages[pool].push_back(node ? node->pages[pool].page : kNoPage);
  };
  for (const Node* node : path.source) add(node, kSourcePool);
  for (std::int64_t page = 0; page < usable; ++page) {
    add(path.tokens[page], kFullPool);
    add(page < first_seen(usable) ? nullptr : path.tokens[page], kWindowPool);
  }
  if (usable > 0) add(path.tokens[usable - 1], kSlotPool);
  return match;
}

void PrefixCache::keep(const Sequence& sequence, PageId slot) {
  if (nodes_.size() >= next_sweep_) sweep();
  const Path path = walk(sequence, sequence.computed, Missing::make);
  for (const Pool pool : {kSourcePool, kFullPool, kWindowPool}) {
    if (!scheduler_.uses(pool)) continue;
    const std::vector<Node*>& nodes = pool == kSourcePool ? path.source : path.tokens;
    for (std::size_t index = 0; index < nodes.size(); ++index) put(*nodes[index], pool, sequence.pages[pool][index]);
  }
  if (slot != kNoPage) put(*path.tokens.back(), kSlotPool, slot);
}

void PrefixCache::put(Node& node, Pool pool, PageId page) {
  if (page == kNoPage) return;
  PageManager& pages = scheduler_.pages(pool);
  // Of two pages with the same content, this one is in use, and so will last as long as those that follow it.
  if (node.pages[pool].page != page) pages.forget(node.pages[pool]);
  node.pages[pool] = pages.keep(page);
}

void PrefixCache::forget(const Sequence& sequence) {
  Path path = walk(sequence, std::ssize(sequence.tokens), Missing::stop);
  std::ranges::copy(path.source, std::back_inserter(path.tokens));
  for (const Node* node : path.tokens) {
    for (const Pool pool : kPools) scheduler_.pages(pool).forget(node->pages[pool]);
  }
}

void PrefixCache::sweep() {
  std::unordered_set<std::uint64_t> parents;
  // Backwards, each node comes after its children.
  for (auto entry = nodes_.end(); entry != nodes_.begin();) {
    const auto& [key, node] = *--entry;
    bool is_needed = parents.contains(node.id);
    for (const Pool pool : kPools) is_needed = is_needed || has(node, pool);
    if (is_needed) {
      parents.insert(key.first);
    } else {
      entry = nodes_.erase(entry);
    }
  }
  next_sweep_ = 2 * nodes_.size() + kSpareNodes;
}

}  // namespace treadle
