#pragma once

#include <nlohmann/json_fwd.hpp>

#include <ctime>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/marked_text.h"

namespace treadle {

class GgufFile;

struct ChatMessage {
  std::string role;
  std::string content;
};

/// What a template sees where the request says nothing.
struct ChatDefaults {
  /// The text of the tokenizer's start and end tokens. An empty one is not passed on.
  std::string bos_token;
  std::string eos_token;
  /// The local time that `strftime_now` shows, in place of the clock's.
  std::optional<std::tm> now;
};

/// A model's chat template, rendered as transformers' `apply_chat_template` renders it. It is a cheap, immutable
/// handle that any number of threads may share. docs/templates.md has the language and its limits.
///
/// A template that does not parse is a FormatError. One that raises, or that does not fit the request, is a
/// ValueError. An unknown filter, test or tag is an UnsupportedError, and anything past a limit is a LimitError.
class ChatTemplate {
 public:
  /// Parses Jinja source. `name` says in errors where it came from.
  explicit ChatTemplate(std::string_view source, std::string name = "chat template");

  /// The template of a Hugging Face folder, or nothing if it has none. It is taken from chat_template.jinja (with
  /// additional_chat_templates/), chat_template.json or tokenizer_config.json, in that order.
  static std::optional<ChatTemplate> from_folder(const std::filesystem::path& folder);

  /// The template in a GGUF file's metadata, or nothing if it has none.
  static std::optional<ChatTemplate> from_gguf(const GgufFile& file);

  /// Renders a JSON object of the template's variables: `messages`, `tools`, `add_generation_prompt`, and so on.
  /// Its strings are marked as the user's, except for special tokens such as `bos_token` and for the usual roles.
  /// Clear `user_ranges` to have the result tokenized as transformers would.
  MarkedText render(const nlohmann::ordered_json& request, const ChatDefaults& defaults = {}) const;

  /// Renders a conversation of plain text.
  MarkedText render_messages(std::span<const ChatMessage> messages, const ChatDefaults& defaults = {},
                             bool add_generation_prompt = true) const;

  /// The Jinja source of each template, by name. Most models have only "default".
  std::map<std::string, std::string> sources() const;

 private:
  struct Variants;

  explicit ChatTemplate(std::shared_ptr<const Variants> variants);

  std::shared_ptr<const Variants> variants_;
};

}  // namespace treadle
