#include "formats/group.h"

#include <algorithm>
#include <cmath>

#include "formats/lanes.h"

namespace treadle {
namespace {

using lanes::Floats;

/// Treats what is too small for any f16 scale as zero.
float inverse_or_zero(float value) { return std::abs(value) > 1e-30F ? 1 / value : 0; }

/// Rounds to consecutive integers. NaN goes to the lowest.
class IntegerRounder {
 public:
  explicit IntegerRounder(const Levels& levels)
      : lowest_(lanes::splat(levels.lowest)), highest_(lanes::splat(levels.highest)) {}

  Floats level(Floats x) const { return lanes::round(lanes::min(lanes::max(x, lowest_), highest_)); }
  Floats code(Floats x) const { return level(x) - lowest_; }

 private:
  Floats lowest_;
  Floats highest_;
};

/// Rounds to a table by climbing one step for each midpoint below the value: baseline vectors cannot look up.
class TableRounder {
 public:
  explicit TableRounder(const Levels& levels) : lowest_(lanes::splat(levels.lowest)) {
    for (std::size_t i = 0; i < kSteps; ++i) {
      midpoints_[i] = lanes::splat(0.5F * static_cast<float>(levels.table[i] + levels.table[i + 1]));
      steps_[i] = lanes::splat(static_cast<float>(levels.table[i + 1] - levels.table[i]));
    }
  }

  Floats level(Floats x) const {
    Floats level = lowest_;
    for (std::size_t i = 0; i < kSteps; ++i) level += x > midpoints_[i] ? steps_[i] : Floats{};
    return level;
  }

  Floats code(Floats x) const {
    Floats code{};
    for (const Floats midpoint : midpoints_) code += x > midpoint ? lanes::splat(1) : Floats{};
    return code;
  }

 private:
  static constexpr std::size_t kSteps = 15;
  Floats lowest_;
  std::array<Floats, kSteps> midpoints_;
  std::array<Floats, kSteps> steps_;
};

template <class Action>
void with_rounder(const Levels& levels, Action action) {
  if (levels.table == nullptr) {
    action(IntegerRounder(levels));
  } else {
    action(TableRounder(levels));
  }
}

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
  with_rounder(levels_, [&](const auto& rounder) {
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

void Group::round(Line line, std::uint8_t* codes) const {
  const float inverse = inverse_or_zero(line.scale);
  with_rounder(levels_, [&](const auto& rounder) {
    // Sixteen at a time fill a vector of bytes.
    std::array<float, 16> wide{};
    for (std::size_t start = 0; start < values_.size(); start += wide.size()) {
      for (std::size_t i = 0; i < wide.size(); i += lanes::kCount) {
        lanes::store(rounder.code((lanes::load(&values_[start + i]) - line.offset) * inverse), &wide[i]);
      }
      for (std::size_t i = 0; i < wide.size(); ++i) codes[start + i] = static_cast<std::uint8_t>(wide[i]);
    }
  });
}

}  // namespace treadle
