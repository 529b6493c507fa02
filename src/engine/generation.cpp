#include "engine/generation.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "text/grammar/constraint.h"

namespace treadle {
namespace {

/// With the token before them, they fill a bucket.
constexpr std::int64_t kMostGuesses = 15;

/// The chance at which a guess repays its place in a step. Beside one token it rides on weights that are being read
/// anyway. The more replies share the step, the nearer it comes to the cost of a token that is certain.
float chance_that_pays(std::int64_t replies) { return std::min(0.9F, 0.22F + 0.08F * static_cast<float>(replies)); }

bool contains(const std::vector<TokenId>& tokens, TokenId token) {
  return std::ranges::find(tokens, token) != tokens.end();
}

GenerationRequest checked(GenerationRequest request, const SchedulerLimits& limits, bool has_tokenizer) {
  check_request(request, limits, has_tokenizer);
  if (!request.ignore_eos) return request;
  for (const TokenId token : request.end_tokens) {
    if (token >= 0 && token < limits.vocabulary) request.sampling.logit_bias.push_back({token, kRuledOut});
  }
  return request;
}

SequenceHandle start(Scheduler& scheduler, const GenerationRequest& request, SequenceHandle earlier) {
  const std::int64_t first_wanted = request.score_prompt ? 0 : kLastToken;
  if (!earlier) return scheduler.add(request.prompt, first_wanted);
  scheduler.reprompt(*earlier, request.prompt, first_wanted);
  return earlier;
}

}  // namespace

void check_request(const GenerationRequest& request, const SchedulerLimits& limits, bool has_tokenizer) {
  if (limits.cache_tokens == limits.context && limits.sequences > 1 && std::ssize(request.prompt) > limits.context) {
    fail<LimitError>("the prompt has {} tokens, but the context and the whole cache hold {}", request.prompt.size(),
                     limits.context);
  }
  check_prompt(request.prompt, limits.vocabulary, limits.context);
  if (request.max_tokens < 0 || request.logprobs < 0) fail<ValueError>("a count of tokens cannot be negative");
  check_sampling(request.sampling);
  for (const ScoredToken& bias : request.sampling.logit_bias) check_token(bias.id, limits.vocabulary);
  if (!request.stops.empty() && !has_tokenizer)
    fail<ValueError>("stop strings need a tokenizer, and the model has none");
  const StopFilter checks_the_stops(request.stops);
  if (request.score_prompt && limits.start_token) {
    fail<UnsupportedError>("an encoder-decoder does not predict its source, so the prompt has no log-probabilities");
  }
}

std::int64_t longest_reply(const GenerationRequest& request, const SchedulerLimits& limits) {
  return std::min(request.max_tokens, limits.context - (limits.start_token ? 1 : std::ssize(request.prompt)));
}

Generation::Generation(Scheduler& scheduler, GenerationRequest request, const std::optional<Tokenizer>& tokenizer,
                       SequenceHandle earlier)
    : scheduler_(scheduler),
      request_(checked(std::move(request), scheduler.limits(), tokenizer.has_value())),
      sequence_(start(scheduler, request_, std::move(earlier))),
      first_position_(std::ssize(sequence_->tokens)),
      sampler_(request_.sampling, scheduler.limits().vocabulary, sequence_->tokens),
      tokenizer_(tokenizer),
      stop_filter_(request_.stops) {
  if (request_.constraint) constraint_ = std::make_unique<Constraint>(*request_.constraint);
  // An encoder-decoder's reply is a text of its own.
  if (tokenizer) decoder_.emplace(*tokenizer, DecodeOptions{.continues_text = !scheduler.limits().start_token});
  request_.max_tokens = longest_reply(request_, scheduler.limits());
  tokens_.reserve(request_.max_tokens);
  if (request_.max_tokens == 0 && !is_scoring_prompt()) finish_reason_ = FinishReason::length;
}

Generation::Generation(Generation&& other) noexcept = default;

Generation::~Generation() = default;

void Generation::guess(std::int64_t most, std::int64_t replies) {
  if (finish_reason_ || tokens_.empty() || sequence_->pending() != 1 || !scheduler_.every_pool(can_rewind)) return;
  if (!lookup_) {
    std::vector<TokenId> text = sequence_->source;
    text.insert(text.end(), sequence_->tokens.begin(), sequence_->tokens.end());
    lookup_.emplace(std::move(text));
  }
  most = std::min({most, kMostGuesses, scheduler_.limits().chunk - 1, request_.max_tokens - std::ssize(tokens_) - 1});
  for (const TokenId token : lookup_->guess(most, chance_that_pays(replies))) scheduler_.append(*sequence_, token);
}

std::string Generation::accept(std::span<float> logits) {
  if (is_scoring_prompt()) {
    prompt_scores_.add(logits, request_.prompt[prompt_scores_.own.size() + 1], request_.logprobs);
    if (request_.max_tokens == 0 && !is_scoring_prompt()) finish_reason_ = FinishReason::length;
    return {};
  }

  const TokenId token = choose(logits);
  const std::int64_t position = first_position_ + std::ssize(tokens_);
  tokens_.push_back(token);
  if (lookup_) lookup_->push(token);
  const bool is_end = contains(request_.end_tokens, token);
  std::string text = is_end ? std::string() : stop_filter_.push(text_of(token));
  const bool is_whole = is_end || (constraint_ && constraint_->must_end());
  const bool goes_on = !is_whole && !stop_filter_.stopped() && std::ssize(tokens_) < request_.max_tokens;

  if (goes_on && position < sequence_->computed && sequence_->tokens[position] == token) return text;  // as guessed
  scheduler_.cut(*sequence_, position);
  if (goes_on) {
    scheduler_.append(*sequence_, token);
    return text;
  }
  if (decoder_) text += stop_filter_.push(decoder_->finish());
  finish_reason_ = is_whole || stop_filter_.stopped() ? FinishReason::stop : FinishReason::length;
  return text + stop_filter_.finish();
}

std::optional<std::string> Generation::stop_string() const {
  if (!stop_filter_.stopped()) return std::nullopt;
  return request_.stops[*stop_filter_.matched()];
}

bool Generation::is_scoring_prompt() const {
  return request_.score_prompt && prompt_scores_.own.size() + 1 < request_.prompt.size();
}

TokenId Generation::choose(std::span<float> logits) {
  const bool is_scored = request_.score_reply || request_.logprobs > 0;
  if (is_scored) raw_logits_.assign(logits.begin(), logits.end());
  if (constraint_) constraint_->mask(logits);
  const TokenId token = sampler_.sample(logits);
  if (constraint_) constraint_->accept(token);
  if (is_scored) scores_.add(raw_logits_, token, request_.logprobs);
  return token;
}

std::string Generation::text_of(TokenId token) {
  // An embedding table is often padded with rows that stand for nothing.
  if (!tokenizer_ || token >= tokenizer_->size()) return {};
  if (tokenizer_->is_special(token) && !contains(request_.kept_special, token)) return {};
  return decoder_->push(token);
}

}  // namespace treadle
