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
#include "engine/sampler.h"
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

enum class FinishReason : std::uint8_t {
  stop,    ///< an end token, a stop string, or the end of what the constraint allows
  length,  ///< max_tokens, or the end of the context
};

/// One reply in the making. It holds a sequence of the scheduler for as long as it lasts. Whoever steps the engine
/// hands it that sequence's logits, so any number of them can share the steps.
class Generation {
 public:
  /// With no tokenizer there is no text, and stop strings are a ValueError. Also throws what check_prompt() does.
  /// A chat passes the last turn's sequence as `earlier`, and so computes only what Scheduler::reprompt() cannot keep.
  Generation(Scheduler& scheduler, GenerationRequest request, const std::optional<Tokenizer>& tokenizer,
             SequenceHandle earlier = {});

  const Sequence& sequence() const { return *sequence_; }

  /// Gives up the sequence with its cache, whether or not the reply has finished. Neither sequence() nor accept() may
  /// be called afterwards.
  SequenceHandle release() { return std::move(sequence_); }

  /// Chooses the next token, and returns the text that is now certain: whole characters, with no special token and no
  /// part of a stop string. Not to be called once the reply has finished.
  std::string accept(std::span<float> logits);

  /// Nothing while the reply goes on.
  std::optional<FinishReason> finish_reason() const { return finish_reason_; }

  /// All that were chosen, with the one that ended the reply.
  const std::vector<TokenId>& tokens() const { return tokens_; }

  /// For each of them, the likeliest tokens and their log-probabilities before any sampling option, best first.
  const std::vector<std::vector<ScoredToken>>& logprobs() const { return logprobs_; }

 private:
  void record_logprobs(std::span<const float> logits);
  std::string text_of(TokenId token);

  Scheduler& scheduler_;
  GenerationRequest request_;
  SequenceHandle sequence_;
  Sampler sampler_;
  std::optional<StreamDecoder> decoder_;
  std::int64_t tokenizer_size_ = 0;
  StopFilter stop_filter_;

  std::vector<TokenId> tokens_;
  std::vector<std::vector<ScoredToken>> logprobs_;
  std::optional<FinishReason> finish_reason_;
};

}  // namespace treadle
