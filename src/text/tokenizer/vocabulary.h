#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/prefix_tree.h"
#include "text/tokenizer/token_id.h"

namespace treadle {

/// Many short strings in one allocation.
class StringList {
 public:
  /// Throws LimitError past 4 GiB in all.
  void push_back(std::string_view text);
  std::size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](std::size_t index) const {
    return {bytes_.data() + offsets_[index], offsets_[index + 1] - offsets_[index]};
  }

 private:
  std::string bytes_;
  std::vector<std::uint32_t> offsets_ = {0};
};

/// The spelling of every token, looked up in either direction. An id that no token has is spelt "".
class Vocabulary {
 public:
  /// The most tokens, and the most merges, that a tokenizer may have.
  static constexpr std::size_t kLimit = std::size_t{1} << 22U;

  /// Each spelling's index is its id. Throws LimitError past the limit.
  explicit Vocabulary(StringList spellings = {});

  TokenId size() const { return static_cast<TokenId>(spellings_.size()); }
  bool contains(std::int64_t token) const { return token >= 0 && token < size(); }
  std::string_view operator[](TokenId token) const { return spellings_[static_cast<std::size_t>(token)]; }

  /// The lowest id with this spelling.
  std::optional<TokenId> find(std::string_view spelling) const;

 private:
  /// The slot that holds the spelling, or the free one where it belongs.
  std::size_t slot_of(std::string_view spelling) const;

  StringList spellings_;
  /// A hash table of ids with linear probing, at most half full. It takes a tenth of the memory of a node-based map.
  std::vector<TokenId> slots_;
};

/// The tokens that start with `prefix` and are not `reserved`, by the rest of their spelling. Throws FormatError for
/// one that is not UTF-8, since it would match part of a character.
PrefixTree pieces_after(std::string_view prefix, const Vocabulary& vocabulary, const std::vector<bool>& reserved);

}  // namespace treadle
