#include "text/stream/stop_filter.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/utf8.h"

namespace treadle {

StopFilter::Matcher::Matcher(std::string stop) : stop_(std::move(stop)), fallback_(stop_.size() + 1) {
  for (std::size_t length = 2; length <= stop_.size(); ++length) {
    advance(stop_[length - 1]);
    fallback_[length] = progress_;
  }
  progress_ = 0;
}

void StopFilter::Matcher::advance(char byte) {
  while (progress_ > 0 && stop_[progress_] != byte) progress_ = fallback_[progress_];
  if (stop_[progress_] == byte) ++progress_;
}

StopFilter::StopFilter(std::vector<std::string> stops) {
  for (std::string& stop : stops) {
    if (stop.empty()) fail<ValueError>("a stop string is empty, so it would end every reply at once. Leave it out.");
    if (utf8::valid_length(stop) < stop.size()) fail<ValueError>("stop string {} is not UTF-8", matchers_.size() + 1);
    matchers_.emplace_back(std::move(stop));
  }
}

std::string StopFilter::push(std::string_view chunk) {
  if (stopped()) return {};
  for (const char byte : chunk) {
    held_ += byte;
    for (std::size_t index = 0; index < matchers_.size(); ++index) {
      Matcher& matcher = matchers_[index];
      matcher.advance(byte);
      // Of stops that end together, the longest starts first.
      if (matcher.complete() && (!matched_ || matcher.progress() > matchers_[*matched_].progress())) matched_ = index;
    }
    if (matched_) {
      held_.resize(held_.size() - matchers_[*matched_].progress());
      return finish();
    }
  }
  std::size_t uncertain = 0;
  for (const Matcher& matcher : matchers_) uncertain = std::max(uncertain, matcher.progress());
  std::string certain = held_.substr(0, held_.size() - uncertain);
  held_.erase(0, certain.size());
  return certain;
}

std::string StopFilter::finish() { return std::exchange(held_, {}); }

}  // namespace treadle
