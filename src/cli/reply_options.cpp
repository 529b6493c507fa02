#include "cli/reply_options.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace treadle::cli {
namespace {

void declare_sampling(Options& options, SamplingChoices& sampling) {
  options.number("--temperature", sampling.temperature, {0}, "0 takes the likeliest token");
  options.number("--top-k", sampling.top_k, {0}, "Sample from this many of the likeliest tokens; 0 is all");
  options.number("--top-p", sampling.top_p, {0, 1}, "Sample from the fewest tokens that have this probability");
  options.number("--min-p", sampling.min_p, {0, 1},
                 "Sample from tokens with this share of the likeliest one's probability");
  options.number("--repetition-penalty,--repeat-penalty", sampling.repetition_penalty, {1 / kMaxPenalty, kMaxPenalty},
                 "Scales down the logits of tokens in the prompt or the reply; 1 is none");
  options.number("--frequency-penalty", sampling.frequency_penalty, {-kMaxPenalty, kMaxPenalty},
                 "Taken off a logit for each time that its token is in the reply");
  options.number("--presence-penalty", sampling.presence_penalty, {-kMaxPenalty, kMaxPenalty},
                 "Taken off a logit if its token is in the reply");
  options.number("--seed", sampling.seed, {}, "Default: a random one, which --json reports");
}

}  // namespace

void ReplyOptions::declare(Options& options) {
  options.text("--system", "TEXT", system, "A system message for the chat template");
  options.flag("--parse-special", parse_special, "Read special tokens from messages, as transformers does");
  options.number("-n,--max-tokens", max_tokens, {0}, "The most tokens in a reply. Default: until the context is full");
  declare_sampling(options, sampling);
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
