#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/engine.h"
#include "engine/prompt_lookup.h"
#include "engine/sampler.h"
#include "engine/scores.h"
#include "text/stream/stop_filter.h"
#include "text/stream/stream_decoder.h"

namespace treadle {

class Constraint;

struct GenerationRequest {
  /// For an encoder-decoder, the source.
  std::vector<TokenId> prompt;
  std::int64_t max_tokens = std::numeric_limits<std::int64_t>::max();
  SamplingOptions sampling;
  std::vector<TokenId> end_tokens;
  std::vector<std::string> stops;
  /// How many of the likeliest tokens to record at each step.
  std::int64_t logprobs = 0;
  /// Records each chosen token's log-probability, even if `logprobs` is 0.
  bool score_reply = false;
  /// Records the same of the prompt's tokens, so none of them is taken from a cache. `max_tokens` may be 0.
  bool score_prompt = false;
  /// No end token is ever chosen. To choose them and go on past them, leave `end_tokens` empty.
  bool ignore_eos = false;
  /// Special tokens whose spelling stays in the text, such as the markers of tool calls and of reasoning.
  std::vector<TokenId> kept_special;
  /// Each reply goes on from a copy of it. It must have been made with `end_tokens`.
  std::shared_ptr<const Constraint> constraint;
  /// Whether a Batcher may take the prompt's state from earlier requests. It changes no result.
  bool reuse_prefix = true;
};

/// Throws what check_prompt(), check_sampling() and StopFilter do, IndexError for a bias outside the vocabulary,
/// ValueError for a negative count or for stop strings with no tokenizer, and UnsupportedError for scoring a source.
void check_request(const GenerationRequest& request, const SchedulerLimits& limits, bool has_tokenizer);

/// The tokens that the request allows, and that fit in the context.
std::int64_t longest_reply(const GenerationRequest& request, const SchedulerLimits& limits);

enum class FinishReason : std::uint8_t {
  stop,    ///< an end token, a stop string, or the end of what the constraint allows
  length,  ///< max_tokens, or the end of the context
};

/// One reply in the making. It holds a sequence of the scheduler for as long as it lasts. Whoever steps the engine
/// hands it that sequence's logits, so any number of them can share the steps.
class Generation {
 public:
  /// With no tokenizer there is no text. Throws what check_request() does.
  /// A chat passes the last turn's sequence as `earlier`, and so computes only what Scheduler::reprompt() cannot keep.
  Generation(Scheduler& scheduler, GenerationRequest request, const std::optional<Tokenizer>& tokenizer,
             SequenceHandle earlier = {});
  Generation(Generation&& other) noexcept;
  ~Generation();

  Sequence& sequence() { return *sequence_; }
  const Sequence& sequence() const { return *sequence_; }

  /// Gives up the sequence with its cache, whether or not the reply has finished. Neither sequence() nor accept() may
  /// be called afterwards.
  SequenceHandle release() { return std::move(sequence_); }

  /// Before a step that `replies` share, adds to the sequence at most `most` tokens that are likely to come next. The
  /// step then gives a row for each, and one that was right saves a step. Tokens are chosen from the rows as they
  /// would have been anyway. Adds none while the prompt is read, or if the model cannot rewind.
  void guess(std::int64_t most, std::int64_t replies = 1);

  /// Whether to accept the sequence's next row. It is of no use after a wrong guess, or once the reply has finished.
  bool wants(const LogitRow& row) const { return !finish_reason_ && row.position < sequence_->computed; }

  /// Scores a token of the prompt, or chooses the next and returns the text that is now certain: whole characters,
  /// with no part of a stop string, and no special token but those to be kept. Throws LimitError if the biases and the
  /// constraint leave no token, and what Constraint does.
  std::string accept(std::span<float> logits);

  /// Nothing while the reply goes on.
  std::optional<FinishReason> finish_reason() const { return finish_reason_; }

  /// The one that ended the reply, if one did.
  std::optional<std::string> stop_string() const;

  /// All that were chosen, with the one that ended the reply.
  const std::vector<TokenId>& tokens() const { return tokens_; }

  /// Of those, and of the prompt's tokens from the second on. Each is empty unless the request asked for it.
  const Scores& scores() const { return scores_; }
  const Scores& prompt_scores() const { return prompt_scores_; }

 private:
  bool is_scoring_prompt() const;
  TokenId choose(std::span<float> logits);
  std::string text_of(TokenId token);

  Scheduler& scheduler_;
  GenerationRequest request_;
  SequenceHandle sequence_;
  /// Where the reply starts in the sequence.
  std::int64_t first_position_;
  Sampler sampler_;
  std::unique_ptr<Constraint> constraint_;
  std::optional<PromptLookup> lookup_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<StreamDecoder> decoder_;
  StopFilter stop_filter_;
  /// The row at hand, as it was before the constraint and the sampler changed it.
  std::vector<float> raw_logits_;

  std::vector<TokenId> tokens_;
  Scores scores_;
  Scores prompt_scores_;
  std::optional<FinishReason> finish_reason_;
};

}  // namespace treadle
