#pragma once

#include <cstdint>
#include <vector>

#include "io/json.h"
#include "text/chat_template.h"
#include "text/tokenizer/tokenizer.h"
#include "train/example.h"

namespace treadle::train {

/// How a model reads text.
struct TextForm {
  Tokenizer tokenizer;
  /// Nothing if it has none.
  std::optional<ChatTemplate> chat_template;
  ChatDefaults defaults;
  /// Those that end a reply.
  std::vector<TokenId> end_tokens;
  /// Whether the data's own text may spell special tokens.
  bool parse_special = false;
};

/// Each reply of a chat, up to and with its end-of-turn token, after the prompt that the model would be given for it.
/// Replies share a passage for as long as the template leaves earlier turns alone. Stops after the first passage of
/// more than `longest` tokens. Throws an error that names the field if the chat is malformed, or if the template would
/// drop part of it.
Example chat_passages(const JsonValue& chat, const TextForm& form, std::int64_t longest);

}  // namespace treadle::train
