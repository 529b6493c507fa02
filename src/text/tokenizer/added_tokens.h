#pragma once

#include <bitset>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/prefix_tree.h"
#include "text/tokenizer/rewriting.h"
#include "text/tokenizer/spec.h"

namespace treadle {

/// Whether a token steers the model, so that a user's text must not give it: it is special, or it is spelt like
/// "<tool_call>" or "[INST]".
bool is_control(const AddedToken& token, std::string_view spelling);

/// Finds the added tokens of one stage: those looked for before the normaliser, or those after.
class AddedTokenFinder {
 public:
  /// Plain text, and the added token that follows it, if one does.
  struct Section {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::optional<TokenId> token;
  };

  AddedTokenFinder(const TokenizerSpec& spec, bool normalized);

  /// Cuts the text at each token, taking the leftmost and then the longest.
  std::vector<Section> cut(std::string_view text, const UserBytes& user, bool parse_special) const;

  /// The text that a token is found as, if the normaliser makes that differ from its spelling.
  std::optional<std::string_view> changed_text(TokenId token) const;

 private:
  struct Entry {
    std::string text;
    AddedToken token;
    bool control = false;
  };

  /// The longest entry that `text` starts with.
  const Entry* longest_prefix(std::string_view text) const;

  std::vector<Entry> entries_;
  /// Of indices into the entries.
  PrefixTree tree_;
  std::bitset<256> first_bytes_;
  std::map<TokenId, std::string> changed_;
};

}  // namespace treadle
