#pragma once

#include <string>

#include "text/tokenizer/tokenizer.h"

namespace treadle {

/// Decodes one token at a time. Every chunk is valid UTF-8, and the chunks joined equal Tokenizer::decode().
class StreamDecoder {
 public:
  explicit StreamDecoder(Tokenizer tokenizer, DecodeOptions options = {});

  /// The characters that this token completes, often all of its own. Throws IndexError for an unknown id.
  std::string push(TokenId token);

  /// Ends the text: U+FFFD if a character was left unfinished, else nothing.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  bool skip_special_;
  bool at_start_;
  /// The start of a character whose other bytes are still to come.
  std::string unfinished_;
};

}  // namespace treadle
