#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/batcher.h"
#include "engine/random_model.h"
#include "support/model_runs.h"

namespace treadle::test {

using Tokens = std::vector<TokenId>;

/// All that one choice gave. Equal outcomes have the same bits.
struct Outcome {
  Tokens tokens;
  std::string text;
  /// For each token its own and then the likeliest, with those of a scored prompt first.
  std::vector<std::pair<TokenId, float>> logprobs;
  std::optional<FinishReason> reason;

  bool operator==(const Outcome&) const = default;
};

/// From a plain Generation that has the engine to itself: nothing is batched, reused, paused or guessed.
inline Outcome alone(Engine& engine, GenerationRequest request, std::int64_t choice = 0,
                     const std::optional<Tokenizer>& tokenizer = {}) {
  request.sampling.choice += choice;
  Generation generation(engine.scheduler(), request, tokenizer);
  Outcome outcome;
  while (!generation.finish_reason()) {
    const std::int64_t rows = std::ssize(engine.step());
    for (std::int64_t row = 0; row < rows && !generation.finish_reason(); ++row) {
      outcome.text += generation.accept(engine.logits(row));
    }
  }
  const auto add = [&](std::span<const TokenId> tokens, const Scores& scores) {
    for (std::size_t at = 0; at < scores.own.size(); ++at) {
      outcome.logprobs.emplace_back(tokens[at], scores.own[at]);
      for (const ScoredToken& other : scores.likeliest[at]) outcome.logprobs.emplace_back(other.id, other.score);
    }
  };
  add(std::span(request.prompt).subspan(1), generation.prompt_scores());
  add(generation.tokens(), generation.scores());
  outcome.tokens = generation.tokens();
  outcome.reason = generation.finish_reason();
  return outcome;
}

/// A batcher over a cache full of NaN. It collects the events, and holds them to the order that batcher.h promises.
class Served {
 public:
  struct Record {
    std::vector<Outcome> choices;
    bool is_scored = false;
    bool started = false;
    bool ended = false;
    std::int64_t cached_tokens = 0;
    std::exception_ptr error;
  };

  Served(const Checkpoint& checkpoint, const EngineOptions& engine_options, const BatcherOptions& options = {},
         const std::optional<Tokenizer>& tokenizer = {}, Device& device = cpu())
      : Served(std::make_unique<Engine>(checkpoint, device, engine_options), options, tokenizer) {
    fill_cache_with_nan(engine);
  }

  /// Leaves the cache as it is.
  Served(std::unique_ptr<Engine> loaded, const BatcherOptions& options, const std::optional<Tokenizer>& tokenizer = {})
      : owned_engine(std::move(loaded)), engine(*owned_engine), batcher(engine, tokenizer, options) {}

  RequestId submit(const GenerationRequest& request, std::int64_t choices = 1) {
    const RequestId id = batcher.submit(request, choices);
    records[id] = {std::vector<Outcome>(choices), request.score_reply || request.logprobs > 0};
    return id;
  }

  void cancel(RequestId id) {
    batcher.cancel(id);
    records.at(id).ended = true;
  }

  void step(int times = 1) {
    while (times-- > 0) {
      for (const BatchEvent& event : batcher.step()) take(event);
    }
  }

  void finish() {
    for (int steps = 0; batcher.has_work(); ++steps) {
      ASSERT_LT(steps, 100'000) << "the batcher is stuck";
      step();
    }
    const BatcherStatistics now = batcher.statistics();
    EXPECT_EQ(now.held_pages, 0);
    EXPECT_EQ(now.running + now.waiting, 0);
  }

  /// Serves one request, with whatever else is there, to its end.
  const Record& serve(const GenerationRequest& request, std::int64_t choices = 1) {
    const RequestId id = submit(request, choices);
    finish();
    return records.at(id);
  }

  const Outcome& outcome(RequestId id) const { return records.at(id).choices.front(); }

  std::unique_ptr<Engine> owned_engine;
  Engine& engine;
  Batcher batcher;
  std::map<RequestId, Record> records;

 private:
  void take(const BatchEvent& event) {
    Record& record = records.at(event.request);
    EXPECT_FALSE(std::exchange(record.ended, event.is_last)) << "an event after the last";
    record.error = event.error;
    if (event.error) return;
    EXPECT_NE(std::exchange(record.started, true), event.started);
    if (event.started) return;

    Outcome& outcome = record.choices.at(event.choice);
    EXPECT_FALSE(outcome.reason) << "an event after the finish";
    const auto add = [&](const TokenReport& report) {
      outcome.logprobs.emplace_back(report.token.id, report.token.logprob);
      for (const ReportedToken& other : report.likeliest) outcome.logprobs.emplace_back(other.id, other.logprob);
    };
    if (event.prompt) std::ranges::for_each(*event.prompt, add);
    if (record.is_scored) std::ranges::for_each(event.tokens, add);
    for (const TokenReport& report : event.tokens) outcome.tokens.push_back(report.token.id);
    outcome.text += event.text;
    if (!event.finish) return;
    outcome.reason = event.finish->reason;
    record.cached_tokens = event.finish->cached_tokens;
    EXPECT_EQ(event.finish->generated_tokens, std::ssize(outcome.tokens));
  }
};

inline Tokens joined(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Requests come in fours that begin alike, and two of each four have the same prompt. Some are greedy, and some are
/// biased, so that they repeat themselves often and yet not always.
inline GenerationRequest varied_request(unsigned number, bool may_score_prompt = true) {
  const unsigned own = number % 4 == 1 ? number - 1 : number;
  GenerationRequest request{.prompt = joined(random_tokens(66, number / 4 % 3), random_tokens(1 + own * 7 % 40, own)),
                            .max_tokens = 40 + number * 13 % 70,
                            .sampling = {.temperature = number % 3 == 0 ? 0 : 0.8F, .seed = number},
                            .logprobs = 2,
                            .score_prompt = number % 8 == 7 && may_score_prompt};
  if (number % 2 == 0) request.sampling.logit_bias = {{7, 6}, {8, 4}};
  if (number % 5 == 0) request.sampling.presence_penalty = 0.5F;
  if (number % 7 == 0) request.sampling.top_p = 0.9F;
  if (number % 11 == 0) request.end_tokens = {3};
  return request;
}

}  // namespace treadle::test
