#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

/// Cuts a stream of text before the first stop string to be completed, wherever the chunks divide it.
/// Text that may be the start of a stop is held back until that is known. Valid UTF-8 in gives valid UTF-8 out.
class StopFilter {
 public:
  /// Throws ValueError for a stop that is empty or not UTF-8.
  explicit StopFilter(std::vector<std::string> stops = {});

  /// The text that is now known to come before any stop. Nothing, once stopped.
  std::string push(std::string_view chunk);

  /// Ends the text and gives what was held back.
  std::string finish();

  bool stopped() const { return matched_.has_value(); }

  /// The index of the stop that ended the text.
  std::optional<std::size_t> matched() const { return matched_; }

 private:
  /// One stop, matched a byte at a time by Knuth, Morris and Pratt's method.
  class Matcher {
   public:
    explicit Matcher(std::string stop);
    void advance(char byte);
    /// How many bytes of the stop the text so far ends with.
    std::size_t progress() const { return progress_; }
    bool complete() const { return progress_ == stop_.size(); }

   private:
    std::string stop_;
    /// For each prefix of the stop, the longest shorter prefix that it ends with.
    std::vector<std::size_t> fallback_;
    std::size_t progress_ = 0;
  };

  std::vector<Matcher> matchers_;
  std::string held_;
  std::optional<std::size_t> matched_;
};

}  // namespace treadle
