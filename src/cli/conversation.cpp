#include "cli/conversation.h"

#include <utility>

#include "engine/model_text.h"

namespace treadle::cli {

Conversation::Conversation(ChatTemplate chat, Tokenizer tokenizer, std::optional<std::string> system,
                           bool parse_special)
    : chat_(std::move(chat)),
      tokenizer_(std::move(tokenizer)),
      system_(std::move(system)),
      parse_special_(parse_special) {}

std::vector<TokenId> Conversation::prompt_for(const std::string& message) const {
  std::vector<ChatMessage> messages;
  if (system_) messages.push_back({"system", *system_});
  for (const Exchange& exchange : exchanges) {
    messages.push_back({"user", exchange.message});
    messages.push_back({"assistant", exchange.reply});
  }
  messages.push_back({"user", message});

  MarkedText prompt = chat_.render_messages(messages, chat_defaults(tokenizer_));
  if (parse_special_) prompt.user_ranges.clear();
  // A template writes the start token itself, if its model takes one.
  return tokenizer_.encode(prompt, {.add_special = false});
}

}  // namespace treadle::cli
