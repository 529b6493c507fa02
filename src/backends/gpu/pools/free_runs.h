#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "backends/gpu/driver.h"
#include "base/sizes.h"

namespace treadle::gpu {

constexpr std::int64_t aligned(std::int64_t bytes) { return round_up(bytes, Memory::kAlignment); }

/// The unused ranges of some memories. Neighbours are joined.
class FreeRuns {
 public:
  void add(Region start, std::int64_t bytes) {
    if (const std::int64_t following = length_at(start + bytes); following > 0) {
      remove(start + bytes);
      bytes += following;
    }
    if (auto before = lengths_.lower_bound(key_of(start)); before != lengths_.begin()) {
      const auto [place, length] = *--before;
      if (place.first == start.memory && place.second + length == start.offset) {
        start.offset = place.second;
        remove(start);
        bytes += length;
      }
    }
    lengths_.emplace(key_of(start), bytes);
    by_length_.emplace(bytes, key_of(start));
  }

  /// Cuts `bytes` from the start of the shortest run that is long enough and lies in a memory that `suits`.
  template <class Suits>
  std::optional<Region> cut(std::int64_t bytes, const Suits& suits) {
    for (auto run = by_length_.lower_bound({bytes, {}}); run != by_length_.end(); ++run) {
      const auto [length, place] = *run;
      if (!suits(place.first)) continue;
      const Region start{place.first, place.second};
      remove(start);
      if (length > bytes) add(start + bytes, length - bytes);
      return start;
    }
    return std::nullopt;
  }

  /// Zero if no run starts there.
  std::int64_t length_at(Region start) const {
    const auto run = lengths_.find(key_of(start));
    return run == lengths_.end() ? 0 : run->second;
  }

  /// A whole run.
  void remove(Region start) {
    by_length_.erase({length_at(start), key_of(start)});
    lengths_.erase(key_of(start));
  }

 private:
  using Key = std::pair<Memory*, std::int64_t>;

  static Key key_of(Region region) { return {region.memory, region.offset}; }

  std::map<Key, std::int64_t> lengths_;
  std::set<std::pair<std::int64_t, Key>> by_length_;
};

}  // namespace treadle::gpu
