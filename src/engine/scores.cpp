#include "engine/scores.h"

namespace treadle {

void Scores::add(std::span<const float> logits, TokenId token, std::int64_t count) {
  const double offset = log_sum_exp(logits);
  own.push_back(static_cast<float>(logits[token] - offset));
  find_best(logits, count, likeliest.emplace_back());
  for (ScoredToken& other : likeliest.back()) other.score = static_cast<float>(other.score - offset);
}

std::vector<TokenReport> report_tokens(std::span<const TokenId> tokens, std::int64_t first, const Scores& scores,
                                       const std::optional<Tokenizer>& tokenizer) {
  const auto with_bytes = [&](TokenId id, float logprob) {
    return ReportedToken{id, logprob, tokenizer && id < tokenizer->size() ? tokenizer->bytes(id) : std::string()};
  };
  const bool is_scored = !scores.own.empty();
  std::vector<TokenReport> reports;
  for (std::int64_t at = first; at < std::ssize(tokens); ++at) {
    TokenReport& made = reports.emplace_back(TokenReport{with_bytes(tokens[at], is_scored ? scores.own[at] : 0)});
    if (!is_scored) continue;
    for (const ScoredToken& other : scores.likeliest[at]) made.likeliest.push_back(with_bytes(other.id, other.score));
  }
  return reports;
}

}  // namespace treadle
