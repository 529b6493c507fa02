#include "cli/reply_options.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/fail.h"

namespace treadle::cli {

void SamplingChoices::declare(Options& options) {
  options.number("--temperature", temperature, {0}, "0 takes the likeliest token");
  options.number("--top-k", top_k, {0}, "Sample from this many of the likeliest tokens; 0 is all");
  options.number("--top-p", top_p, {0, 1}, "Sample from the fewest tokens that have this probability");
  options.number("--min-p", min_p, {0, 1}, "Sample from tokens with this share of the likeliest one's probability");
  options.number("--repetition-penalty,--repeat-penalty", repetition_penalty, {1 / kMaxPenalty, kMaxPenalty},
                 "Scales down the logits of tokens in the prompt or the reply; 1 is none");
  options.number("--frequency-penalty", frequency_penalty, {-kMaxPenalty, kMaxPenalty},
                 "Taken off a logit for each time that its token is in the reply");
  options.number("--presence-penalty", presence_penalty, {-kMaxPenalty, kMaxPenalty},
                 "Taken off a logit if its token is in the reply");
  options.number("--seed", seed, {}, "Default: a random one, which --json reports");
}

SamplingOptions SamplingChoices::over(const GenerationDefaults& defaults) const {
  const SamplingOptions& own = defaults.sampling;
  // Any of these would mean nothing if the likeliest token were always taken.
  const bool samples = defaults.samples || top_k || top_p || min_p || seed;
  return {.repetition_penalty = repetition_penalty.value_or(own.repetition_penalty),
          .frequency_penalty = frequency_penalty.value_or(own.frequency_penalty),
          .presence_penalty = presence_penalty.value_or(own.presence_penalty),
          .temperature = temperature.value_or(samples ? own.temperature : 0),
          .top_k = top_k.value_or(own.top_k),
          .top_p = top_p.value_or(own.top_p),
          .min_p = min_p.value_or(own.min_p),
          .seed = seed ? *seed : std::random_device()()};
}

void ReplyOptions::declare(Options& options) {
  options.text("--system", "TEXT", system, "A system message for the chat template");
  options.flag("--parse-special", parse_special, "Read special tokens from messages, as transformers does");
  options.number("-n,--max-tokens", max_tokens, {0}, "The most tokens in a reply. Default: until the context is full");
  sampling.declare(options);
  const auto add_stop = [this](const std::string& stop) { stops.push_back(stop); };
  options.value("--stop", "TEXT", "End the reply before this text. May be repeated", add_stop).repeatable = true;
  options.flag("--ignore-eos", ignore_eos, "Go on past the model's end tokens");
  options.flag("--speculate", speculate, "Guess tokens from the text so far: faster where the reply copies it");
  options.number("--logprobs", logprobs, {0}, "With --json, list this many of the likeliest tokens at each step");
  options.flag("--json", json, "Print a reply as one JSON object, at its end");
}

void ReplyOptions::check() const {
  if (logprobs > 0 && !json) fail<UsageError>("--logprobs needs --json");
  if (std::ranges::any_of(stops, &std::string::empty)) fail<UsageError>("--stop needs some text");
}

GenerationRequest ReplyOptions::request(std::vector<TokenId> prompt, const GenerationDefaults& defaults) const {
  GenerationRequest made{.prompt = std::move(prompt),
                         .max_tokens = max_tokens,
                         .sampling = sampling.over(defaults),
                         .end_tokens = ignore_eos ? std::vector<TokenId>() : defaults.end_tokens,
                         .stops = stops,
                         .logprobs = logprobs};
  check_sampling(made.sampling);
  return made;
}

}  // namespace treadle::cli
