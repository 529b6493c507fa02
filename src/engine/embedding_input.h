#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/module_list.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

/// A text, or a pair, as an Embedder takes it.
struct EmbeddingInput {
  /// There may be none, if the text is empty and the tokenizer adds nothing.
  std::vector<TokenId> tokens;
  /// One for each token, or empty for zeros.
  std::vector<std::int32_t> segments;
  /// The tokens before this one are a prompt that the pooling leaves out.
  std::int64_t first_pooled = 0;
  /// How many tokens truncation took away.
  std::int64_t truncated = 0;
};

struct EmbeddingTextOptions {
  /// Goes before each text, or before the first of a pair. The default is the module list's.
  std::optional<std::string> prompt;
  /// Cuts an input that is too long, which the Embedder would refuse.
  bool truncate = false;
};

/// One of the model's own prompts. Throws ValueError, listing them.
std::string named_prompt(const ModuleList& modules, const std::string& name);

/// Turns texts into inputs as sentence-transformers does. Any number of threads may use one at once.
class EmbeddingText {
 public:
  EmbeddingText(const Tokenizer& tokenizer, const ModuleList& modules, const EmbeddingTextOptions& options = {});

  /// Both throw as the tokenizer does.
  EmbeddingInput text(std::string_view text) const;
  EmbeddingInput pair(std::string_view query, std::string_view document) const;

  /// As the module list has changed it. With this one, another EmbeddingText of the same model is quick to make.
  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  EmbeddingInput input_of(EncodedInput encoded) const;

  Tokenizer tokenizer_;
  std::string prompt_;
  InputOptions options_;
  std::int64_t first_pooled_ = 0;
};

}  // namespace treadle
