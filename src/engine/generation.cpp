#include "engine/generation.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace treadle {
namespace {

SequenceHandle start(Scheduler& scheduler, std::span<const TokenId> prompt, SequenceHandle earlier) {
  if (!earlier) return scheduler.add(prompt, kLastToken);
  scheduler.reprompt(*earlier, prompt, kLastToken);
  return earlier;
}

}  // namespace

Generation::Generation(Scheduler& scheduler, GenerationRequest request, const std::optional<Tokenizer>& tokenizer,
                       SequenceHandle earlier)
    : scheduler_(scheduler),
      request_(std::move(request)),
      sequence_(start(scheduler, request_.prompt, std::move(earlier))),
      sampler_(request_.sampling, scheduler.limits().vocabulary, sequence_->tokens),
      stop_filter_(request_.stops) {
  if (request_.max_tokens < 0 || request_.logprobs < 0) fail<ValueError>("a count of tokens cannot be negative");
  if (tokenizer) {
    // An encoder-decoder's reply is a text of its own.
    decoder_.emplace(*tokenizer,
                     DecodeOptions{.skip_special = true, .continues_text = !scheduler.limits().start_token});
    tokenizer_size_ = tokenizer->size();
  } else if (!request_.stops.empty()) {
    fail<ValueError>("stop strings need a tokenizer, and the model has none");
  }
  request_.max_tokens = std::min(request_.max_tokens, scheduler.limits().context - std::ssize(sequence_->tokens));
  tokens_.reserve(request_.max_tokens);
  if (request_.max_tokens == 0) finish_reason_ = FinishReason::length;
}

std::string Generation::accept(std::span<float> logits) {
  if (request_.logprobs > 0) record_logprobs(logits);
  const TokenId token = sampler_.sample(logits);
  tokens_.push_back(token);

  const std::vector<TokenId>& ends = request_.end_tokens;
  const bool is_end = std::find(ends.begin(), ends.end(), token) != ends.end();
  std::string text = is_end ? std::string() : stop_filter_.push(text_of(token));
  if (!is_end && !stop_filter_.stopped() && std::ssize(tokens_) < request_.max_tokens) {
    scheduler_.append(*sequence_, token);
    return text;
  }

  if (decoder_) text += stop_filter_.push(decoder_->finish());
  finish_reason_ = is_end || stop_filter_.stopped() ? FinishReason::stop : FinishReason::length;
  return text + stop_filter_.finish();
}

void Generation::record_logprobs(std::span<const float> logits) {
  std::vector<ScoredToken>& best = logprobs_.emplace_back();
  find_best(logits, request_.logprobs, best);
  const double offset = log_sum_exp(logits);
  for (ScoredToken& token : best) token.score = static_cast<float>(token.score - offset);
}

std::string Generation::text_of(TokenId token) {
  // An embedding table is often padded with rows that stand for nothing.
  return token < tokenizer_size_ ? decoder_->push(token) : std::string();
}

}  // namespace treadle
