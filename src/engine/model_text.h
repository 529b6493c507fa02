#pragma once

#include <filesystem>
#include <optional>

#include "io/gguf.h"
#include "models/checkpoint.h"
#include "text/chat_template.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

/// The tokenizer and the chat template of a Hugging Face folder or a GGUF file, which need not hold any weights.
class ModelText {
 public:
  explicit ModelText(std::filesystem::path path);
  explicit ModelText(const Checkpoint& checkpoint);

  std::optional<Tokenizer> find_tokenizer() const;
  /// Throws FileError if there is none.
  Tokenizer tokenizer() const;

  /// Nothing, with a warning, if there is one of a kind that is not implemented.
  std::optional<Tokenizer> tokenizer_if_usable() const;

  std::optional<ChatTemplate> find_template() const;

 private:
  std::filesystem::path path_;
  std::optional<GgufFile> gguf_;
};

/// The start and end tokens, for a template to write.
ChatDefaults chat_defaults(const Tokenizer& tokenizer);

/// The special tokens among some stop strings, for GenerationRequest::kept_special: a stop matches only what is spelt.
std::vector<TokenId> special_stops(const Tokenizer& tokenizer, std::span<const std::string> stops);

}  // namespace treadle
