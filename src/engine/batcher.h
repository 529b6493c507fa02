#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "engine/generation.h"
#include "engine/scores.h"

namespace treadle {

/// The size of the cache, and how many replies run at once, are the engine's: see MemoryOptions.
struct BatcherOptions {
  /// The tokens of a step that reads prompts while other replies decode. Fewer shorten the gaps in those replies, and
  /// more read the prompts sooner. With none decoding, a step takes a whole chunk.
  std::int64_t busy_chunk = 64;
  /// Guess tokens by prompt lookup. It changes no result.
  bool speculate = true;
};

/// Counts up from 1.
using RequestId = std::uint64_t;

inline constexpr std::int64_t kMaxChoices = 128;

/// How one choice ended.
struct Finish {
  FinishReason reason = FinishReason::stop;
  /// The stop string that ended it, if one did.
  std::optional<std::string> stop;
  /// With the end token, if there was one.
  std::int64_t generated_tokens = 0;
  /// These two are the request's, and the same in all of its choices. The cached tokens are those of the prompt that
  /// it did not have to compute.
  std::int64_t prompt_tokens = 0;
  std::int64_t cached_tokens = 0;
};

/// What one step did for one choice of a request.
struct BatchEvent {
  RequestId request = 0;
  std::int64_t choice = 0;
  /// The request has left the queue. This is its first event, unless an error is, and holds nothing else.
  bool started = false;
  /// If the request has `score_prompt`, each choice's first tokens or finish come with a report on every token of the
  /// prompt but the first, which nothing predicts.
  std::shared_ptr<const std::vector<TokenReport>> prompt;
  /// Those chosen in this step, with one that ends the reply. There are several where guesses were right.
  std::vector<TokenReport> tokens;
  /// What became certain: see Generation::accept(). It can lag behind the tokens.
  std::string text;
  std::optional<Finish> finish;
  /// Ends the request with all of its choices. Other requests go on.
  std::exception_ptr error;
  /// Every choice has finished, or the request has failed. No event of it follows.
  bool is_last = false;
};

struct BatcherStatistics {
  /// Choices, as they are now. A paused one waits.
  std::int64_t running = 0;
  std::int64_t waiting = 0;

  /// Pages of every pool, as they are now. A cached one is kept only for its prefix, and goes to whoever needs room.
  std::int64_t total_pages = 0;
  std::int64_t held_pages = 0;
  std::int64_t cached_pages = 0;

  /// The rest are sums since the start. A prompt counts once, when its request starts.
  std::int64_t steps = 0;
  std::int64_t prompt_tokens = 0;
  std::int64_t cached_tokens = 0;
  std::int64_t generated_tokens = 0;
  std::int64_t pauses = 0;
  std::int64_t guessed_tokens = 0;
  std::int64_t accepted_guesses = 0;
};

/// Continuous batching: any number of requests share the steps and the cache of one engine. On the CPU, each gets the
/// tokens and log-probabilities that it would get alone. It serves one thread at a time.
class Batcher {
 public:
  /// The engine must outlive it, and have no other user meanwhile.
  Batcher(Engine& engine, std::optional<Tokenizer> tokenizer, const BatcherOptions& options = {});
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher();

  /// Throws what submit() would: see check_request(), and ValueError for choices outside 1 to kMaxChoices. Any thread
  /// may call this one at any time.
  void check(const GenerationRequest& request, std::int64_t choices = 1) const;

  /// Queues a request. Choice i samples with `sampling.choice` + i. Requests start in their order of arrival, and the
  /// queue has no limit of its own.
  RequestId submit(GenerationRequest request, std::int64_t choices = 1);

  /// Frees the request's pages at once, and no event of it follows. One that has ended is passed over.
  void cancel(RequestId request);

  bool has_work() const;

  /// How many tokens of its prompt a request that has not ended holds in the cache.
  std::int64_t prompt_progress(RequestId request) const;

  /// Runs one step, if there is work. There may be no event. If the step itself fails, so do the requests in it. Where
  /// several can be under way at once, it starts one, and the events are those of an earlier one.
  std::vector<BatchEvent> step();

  BatcherStatistics statistics() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle
