#include "engine/logits.h"

#include <algorithm>
#include <cmath>

namespace treadle {

void find_best(std::span<const float> logits, std::int64_t count, std::vector<ScoredToken>& best) {
  best.clear();
  count = std::min(count, std::ssize(logits));
  if (count == 0) return;
  for (TokenId id = 0; id < count; ++id) best.push_back({id, logits[id]});
  // The worst so far is on top, and most logits are turned away by one comparison with it.
  std::make_heap(best.begin(), best.end(), is_better);
  for (auto id = static_cast<TokenId>(count); id < std::ssize(logits); ++id) {
    if (logits[id] <= best.front().score) continue;
    std::pop_heap(best.begin(), best.end(), is_better);
    best.back() = {id, logits[id]};
    std::push_heap(best.begin(), best.end(), is_better);
  }
  std::sort_heap(best.begin(), best.end(), is_better);
}

double log_sum_exp(std::span<const float> logits) {
  const float highest = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return highest + std::log(sum);
}

double kl_divergence(std::span<const float> p, std::span<const float> q) {
  const double p_offset = log_sum_exp(p);
  const double q_offset = log_sum_exp(q);
  double sum = 0;
  for (std::size_t i = 0; i < p.size(); ++i) {
    const double log_p = p[i] - p_offset;
    sum += std::exp(log_p) * (log_p - (q[i] - q_offset));
  }
  return sum;
}

}  // namespace treadle
