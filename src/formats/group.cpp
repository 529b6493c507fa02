#include "formats/group.h"

#include <algorithm>
#include <cmath>

#include "formats/lanes.h"

namespace treadle {
namespace {

using lanes::Floats;

/// Treats what is too small for any f16 scale as zero.
float inverse_or_zero(float value) { return std::abs(value) > 1e-30F ? 1 / value : 0; }

}  // namespace

Summary summarize(std::span<const float> values) {
  Floats low = lanes::load(values.data());
  Floats high = low;
  Floats squares{};
  for (std::size_t i = 0; i < values.size(); i += lanes::kCount) {
    const Floats x = lanes::load(&values[i]);
    low = lanes::min(low, x);
    high = lanes::max(high, x);
    squares += x * x;
  }
  return {lanes::reduce(low, lanes::min), lanes::reduce(high, lanes::max),
          lanes::sum(squares) / static_cast<float>(values.size())};
}

void round_to_codes(std::span<const float> values, const Levels& levels, Line line, std::uint8_t* codes) {
  const float inverse = inverse_or_zero(line.scale);
  std::array<std::int32_t, kMaxGroupSize> wide;
  levels.with_rounder([&](const auto& rounder) {
    for (std::size_t i = 0; i < values.size(); i += lanes::kCount) {
      lanes::store(rounder.code((lanes::load(&values[i]) - line.offset) * inverse), &wide[i]);
    }
  });
  std::copy_n(wide.data(), values.size(), codes);
}

Group::Group(std::span<const float> values, const Levels& levels, float emphasis)
    : values_(values), levels_(levels), summary_(summarize(values)) {
  const float factor = emphasis * inverse_or_zero(summary_.mean_square);
  for (std::size_t i = 0; i < values.size(); i += lanes::kCount) {
    const Floats x = lanes::load(&values[i]);
    lanes::store(1 + (factor * (x * x)), &importance_[i]);
  }
}

template <class Visit>
void Group::for_each_rounded(Line line, Visit visit) const {
  const float inverse = inverse_or_zero(line.scale);
  levels_.with_rounder([&](const auto& rounder) {
    for (std::size_t i = 0; i < values_.size(); i += lanes::kCount) {
      const Floats x = lanes::load(&values_[i]) - line.offset;
      const Floats level = rounder.level(x * inverse);
      visit(lanes::load(&importance_[i]), level, x - (level * line.scale));
    }
  });
}

float Group::error(Line line) const {
  Floats error{};
  for_each_rounded(line, [&](Floats w, Floats /*q*/, Floats r) { error += w * r * r; });
  return lanes::sum(error);
}

// Both refits regress the residuals r, not the weights, on the levels q: the error then needs no difference of large
// sums. A name such as wqr is the sum of importance * q * r.

Fit Group::refit_scale(Line line) const {
  Floats wrr{};
  Floats wqr{};
  Floats wqq{};
  for_each_rounded(line, [&](Floats w, Floats q, Floats r) {
    wrr += w * r * r;
    wqr += w * q * r;
    wqq += w * q * q;
  });
  const float step = lanes::sum(wqr) * inverse_or_zero(lanes::sum(wqq));
  return {{line.scale + step, line.offset}, lanes::sum(wrr) - (step * lanes::sum(wqr))};
}

Fit Group::refit_line(Line line, float max_offset) const {
  std::array<Floats, 6> sums{};
  for_each_rounded(line, [&](Floats w, Floats q, Floats r) {
    const std::array terms{w, w * q, w * r, w * q * q, w * q * r, w * r * r};
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
  });
  std::array<float, 6> totals{};
  std::ranges::transform(sums, totals.begin(), lanes::sum);
  const auto [w, wq, wr, wqq, wqr, wrr] = totals;

  // If the levels are all but equal, the offset is undetermined and stays.
  const float determinant = (w * wqq) - (wq * wq);
  const float best_shift = determinant > 1e-4F * w * wqq ? ((wqq * wr) - (wq * wqr)) / determinant : 0;
  const float shift = std::min(best_shift, max_offset - line.offset);
  const float pull = wqr - (shift * wq);
  const float step = pull * inverse_or_zero(wqq);
  return {{line.scale + step, line.offset + shift}, wrr - (shift * ((2 * wr) - (shift * w))) - (step * pull)};
}

}  // namespace treadle
