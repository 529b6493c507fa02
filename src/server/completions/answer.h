#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/completions/options.h"
#include "server/service.h"

namespace treadle::server {

/// Turns the engine's events into the answer to one request. Each dialect derives from it, and says how that is spelt.
/// Choices are numbered through all the prompts, the first prompt's first. Nothing is sent before the first token.
class Answer {
 public:
  Answer(const ServedModel& model, CompletionOptions options, Responder client);
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  virtual ~Answer() = default;

  /// Queues the prompts. Throws what Service::generate() does.
  static void start(const std::shared_ptr<Answer>& answer, Service& service, std::vector<std::vector<TokenId>> prompts);

 protected:
  /// These three send the events of a stream.
  virtual void open_stream() {}
  virtual void stream(std::size_t choice, const BatchEvent& event) = 0;
  virtual void close_stream() {}

  /// The body of an answer that is not streamed. Each choice's events have been joined into one.
  virtual std::string whole(std::span<const BatchEvent> choices) = 0;

  const ServedModel& model() const { return model_; }
  const CompletionOptions& options() const { return options_; }
  void send(std::string_view event) const { client_.send_event(event); }

  /// Of a choice, so far.
  std::int64_t prompt_tokens(std::size_t choice) const { return progress_[choice].prompt_tokens; }
  std::int64_t generated_tokens(std::size_t choice) const { return progress_[choice].generated_tokens; }
  /// An event's tokens, less an end token, which is no part of the text.
  std::span<const TokenReport> written_tokens(const BatchEvent& event) const;

  /// OpenAI's `usage`, of the choices that have finished.
  std::string usage() const;
  /// llama-server's `timings`, of a choice that has finished.
  std::string timings(std::size_t choice) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Progress {
    std::int64_t prompt_tokens = 0;
    std::int64_t cached_tokens = 0;
    std::int64_t generated_tokens = 0;
    Clock::time_point start;
    Clock::time_point first_token;
    Clock::time_point last_token;
  };

  void take(std::size_t prompt, const BatchEvent& event);
  void keep(std::size_t choice, const BatchEvent& event);

  const ServedModel& model_;
  CompletionOptions options_;
  Responder client_;
  std::vector<Progress> progress_;
  std::size_t finished_ = 0;
  bool is_open_ = false;
  std::vector<BatchEvent> kept_;
  std::int64_t kept_scores_ = 0;
};

/// What the two dialects of OpenAI's have in common.
class OpenAiAnswer : public Answer {
 public:
  struct Names {
    std::string_view id_prefix;
    std::string_view whole_object;
    std::string_view chunk_object;
  };

  OpenAiAnswer(const ServedModel& model, CompletionOptions options, Responder client, const Names& names);

 protected:
  /// One of the `choices` of an answer that is not streamed.
  virtual std::string whole_choice(std::size_t choice, const BatchEvent& event) = 0;

  /// Sends a chunk whose only choice is `entry`. The one that finishes the choice also has its timings.
  void send_chunk(std::size_t choice, std::string_view entry, bool finishes = false) const;

 private:
  void close_stream() final;
  std::string whole(std::span<const BatchEvent> choices) final;
  std::string envelope(std::string_view object, std::string_view choices, std::string_view more) const;

  Names names_;
  std::string id_;
  std::time_t created_ = std::time(nullptr);
};

/// Random letters and digits.
std::string random_id(std::size_t length);

/// "stop" or "length".
std::string_view name_of(FinishReason reason);

/// A JSON string, with U+FFFD for bytes that form no character.
std::string json_text(std::string_view bytes);

/// It has the same value whether it is read back as a float or as a double.
std::string json_number(float number);

/// A JSON array of what `to_json` makes of each item.
template <class Items, class ToJson>
std::string json_list(const Items& items, const ToJson& to_json) {
  std::string text = "[";
  for (const auto& item : items) text += (text.size() > 1 ? "," : "") + to_json(item);
  return text + "]";
}

/// Each token with its bytes, its log-probability and `top_logprobs`. llama-server's form also has the ids.
std::string json_logprobs(std::span<const TokenReport> tokens, bool with_ids);

}  // namespace treadle::server
