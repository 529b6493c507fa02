#include "engine/model_text.h"

#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "text/tokenizer/load.h"

namespace treadle {

ModelText::ModelText(std::filesystem::path path) : path_(std::move(path)) {
  if (std::error_code unknown; !std::filesystem::is_directory(path_, unknown)) gguf_ = open_gguf(path_);
}

ModelText::ModelText(const Checkpoint& checkpoint) : path_(checkpoint.path()) {
  if (checkpoint.gguf() != nullptr) gguf_ = *checkpoint.gguf();
}

std::optional<Tokenizer> ModelText::find_tokenizer() const {
  return gguf_ ? load_tokenizer(*gguf_) : load_tokenizer(path_);
}

Tokenizer ModelText::tokenizer() const {
  std::optional<Tokenizer> found = find_tokenizer();
  if (!found)
    fail<FileError>("{} has no {}, which is needed to read text", path_.string(),
                    gguf_ ? "tokenizer" : "tokenizer.json");
  return std::move(*found);
}

std::optional<Tokenizer> ModelText::tokenizer_if_usable() const {
  try {
    return find_tokenizer();
  } catch (const UnsupportedError& error) {
    log(LogLevel::warning, "going on without the tokenizer: {}", error.what());
    return std::nullopt;
  }
}

std::optional<ChatTemplate> ModelText::find_template() const {
  return gguf_ ? ChatTemplate::from_gguf(*gguf_) : ChatTemplate::from_folder(path_);
}

ChatDefaults chat_defaults(const Tokenizer& tokenizer) {
  auto spellings = tokenizer.named_spellings();
  return {.bos_token = spellings["bos_token"], .eos_token = spellings["eos_token"]};
}

std::vector<TokenId> special_stops(const Tokenizer& tokenizer, std::span<const std::string> stops) {
  std::vector<TokenId> tokens;
  for (const std::string& stop : stops) {
    const std::optional<TokenId> token = tokenizer.find(stop);
    if (token && tokenizer.is_special(*token)) tokens.push_back(*token);
  }
  return tokens;
}

}  // namespace treadle
