#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace treadle {

/// SentencePiece's precompiled normaliser: a table from characters, some with their marks, to what replaces them.
class CharacterMap {
 public:
  /// `table` holds the size of a double-array trie, the trie, and the strings that it points at, each ended by a zero.
  /// Throws FormatError for a damaged one, here or when the damage is reached.
  explicit CharacterMap(std::string table);

  /// Calls `replace` with each range of valid UTF-8 that changes, in rising order, and with what it becomes.
  void for_each_change(std::string_view text,
                       const std::function<void(std::size_t, std::size_t, std::string_view)>& replace) const;

  const std::string& table() const { return table_; }
  bool operator==(const CharacterMap&) const = default;

 private:
  /// The replacement of the shortest key that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const;
  std::uint32_t unit(std::size_t index) const;

  std::string table_;
  std::size_t units_ = 0;
};

}  // namespace treadle
