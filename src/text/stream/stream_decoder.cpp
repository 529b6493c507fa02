#include "text/stream/stream_decoder.h"

#include <utility>

#include "text/tokenizer/spec.h"
#include "text/tokenizer/utf8.h"

namespace treadle {

StreamDecoder::StreamDecoder(Tokenizer tokenizer, DecodeOptions options)
    : tokenizer_(std::move(tokenizer)), skip_special_(options.skip_special), at_start_(!options.continues_text) {}

std::string StreamDecoder::push(TokenId token) {
  if (skip_special_ && tokenizer_.is_special(token)) return {};
  unfinished_ += tokenizer_.bytes(token);
  if (at_start_ && !unfinished_.empty()) {
    at_start_ = false;
    if (tokenizer_.spec().strip_first_space && unfinished_.front() == ' ') unfinished_.erase(0, 1);
  }
  return utf8::take_finished(unfinished_);
}

std::string StreamDecoder::finish() {
  return std::exchange(unfinished_, {}).empty() ? std::string() : std::string(utf8::kReplacement);
}

}  // namespace treadle
