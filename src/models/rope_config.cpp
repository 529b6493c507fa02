#include "models/rope_config.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace treadle {
namespace {

bool is_positive(double value) { return std::isfinite(value) && value > 0; }

}  // namespace

double yarn_lengthening(double factor, double strength) {
  return factor > 1 ? 1 + 0.1 * strength * std::log(factor) : 1;
}

void RopeConfig::choose_divisors(std::int64_t context) {
  if (!long_divisors.empty() && context > short_context) divisors = long_divisors;
  long_divisors.clear();
}

std::vector<double> RopeConfig::frequencies() const {
  return rope_frequencies(dims, base, {.factor = factor, .divisors = {divisors.begin(), divisors.end()}, .yarn = yarn});
}

void RopeConfig::check(std::int64_t head_dim, std::string_view source) const {
  if (dims < 2 || dims > head_dim || dims % 2 != 0) {
    fail<FormatError>("{}: RoPE cannot turn {} of a head's {} channels in pairs", source, dims, head_dim);
  }
  if (!is_positive(base) || !is_positive(factor) || !is_positive(magnitude) ||
      !std::ranges::all_of(divisors, is_positive) || !std::ranges::all_of(long_divisors, is_positive) ||
      (yarn && !(is_positive(yarn->beta_fast) && is_positive(yarn->beta_slow)))) {
    fail<FormatError>("{}: RoPE's base and scaling factors must be positive", source);
  }
}

}  // namespace treadle
