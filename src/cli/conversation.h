#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/chat_template.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle::cli {

/// A message and the reply that it got.
struct Exchange {
  std::string message;
  std::string reply;
};

/// What has been said, as text. Each prompt is rendered and tokenized whole, since a template may rewrite earlier
/// turns, as one that drops their reasoning does.
class Conversation {
 public:
  /// With `parse_special`, special tokens are read from the messages too.
  Conversation(ChatTemplate chat, Tokenizer tokenizer, std::optional<std::string> system, bool parse_special);

  /// The tokens that ask for a reply to one more message. Throws what the template and the tokenizer do.
  std::vector<TokenId> prompt_for(const std::string& message) const;

  /// Oldest first.
  std::vector<Exchange> exchanges;

 private:
  ChatTemplate chat_;
  Tokenizer tokenizer_;
  std::optional<std::string> system_;
  bool parse_special_;
};

}  // namespace treadle::cli
