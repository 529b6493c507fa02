#pragma once

#include <cstdint>

#include "text/jinja/value.h"

namespace treadle::jinja {

/// Python's dict: entries in the order of their first insertion, found by hash.
class Dict {
 public:
  struct Entry {
    Value key;
    Value value;
  };

  /// Null if the key is absent. A key that cannot be hashed is a ValueError.
  const Value* find(const Value& key) const;
  void set(Value key, Value value);

  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// A (key, value) tuple for each entry.
  Items pairs() const;

 private:
  static constexpr std::uint32_t kVacant = UINT32_MAX;

  /// The slot that holds the key's entry, or the vacant one where it belongs.
  std::size_t slot_of(const Value& key) const;

  MeteredVector<Entry> entries_;
  /// An open-addressed table of indices into entries_, at most half full.
  MeteredVector<std::uint32_t> slots_;
};

/// Whether the value may be a key.
bool is_hashable(const Value& value);

}  // namespace treadle::jinja
