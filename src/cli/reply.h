#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.h"
#include "engine/generation.h"

namespace treadle::cli {

enum class ReplyForm : std::uint8_t {
  exact,    ///< the text as it comes, or the ids if there is no tokenizer
  escaped,  ///< the same through escape_controls()
  json,     ///< one object at the end
};

/// A generation that has the engine to itself, and is written to standard output.
class Reply {
 public:
  /// Refers to `engine` and `request`. `earlier` is a sequence whose cache may be of use.
  Reply(Engine& engine, const GenerationRequest& request, const std::optional<Tokenizer>& tokenizer, ReplyForm form,
        bool speculate, SequenceHandle earlier = {});

  bool is_finished() const { return generation_.finish_reason().has_value(); }

  /// Runs one step of the engine, and writes the text that it makes certain.
  void step();

  /// Ends the output's line, even if the reply has not finished.
  void end() const;

  const std::string& text() const { return text_; }

  /// Whether it ended for want of room.
  bool filled_context() const;

  void log_speed(LogLevel level) const;

  /// Gives up the sequence with its cache. No step may follow.
  SequenceHandle release() { return generation_.release(); }

 private:
  using Clock = std::chrono::steady_clock;

  void accept(std::span<float> logits);
  std::string_view finish_reason() const;

  Engine& engine_;
  const GenerationRequest& request_;
  bool has_text_;
  ReplyForm form_;
  bool speculate_;
  Generation generation_;
  /// How many of the prompt's tokens were not computed again.
  std::int64_t cached_;
  std::string text_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point first_token_;
  Clock::time_point last_token_;
};

}  // namespace treadle::cli
