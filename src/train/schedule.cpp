#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/sizes.h"
#include "train/digest.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"

namespace treadle::train {
namespace {

std::vector<std::int64_t> in_order(std::int64_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

std::vector<std::int64_t> shuffled(std::int64_t count, std::uint64_t seed, std::int64_t epoch) {
  const std::vector<float> draws = to_floats(random_uniform({count}, Digest().add(seed).add(epoch).value()));
  std::vector<std::int64_t> order = in_order(count);
  std::ranges::stable_sort(order, {}, [&](std::int64_t index) { return draws[index]; });
  return order;
}

Schedule::Schedule(const ScheduleOptions& options, std::int64_t examples, std::uint64_t seed)
    : options_(options),
      examples_(examples),
      seed_(seed),
      epoch_steps_(ceil_divide(examples, options.batch)),
      steps_(options.steps.value_or(options.epochs * epoch_steps_)),
      warmup_(options.warmup.value_or(steps_ / 20)) {}

double Schedule::learning_rate(std::int64_t step) const {
  const auto share = [](std::int64_t part, std::int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  const double peak = options_.learning_rate;
  if (step < warmup_) return peak * share(step, warmup_);
  if (options_.decay == Decay::constant) return peak;
  const double done = share(step - warmup_, steps_ - warmup_);
  return peak * (options_.decay == Decay::linear ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2);
}

std::vector<std::int64_t> Schedule::batch(std::int64_t step) {
  if (const std::int64_t epoch = step / epoch_steps_; epoch != epoch_) {
    order_ = options_.shuffle ? shuffled(examples_, seed_, epoch) : in_order(examples_);
    epoch_ = epoch;
  }
  const std::int64_t first = step % epoch_steps_ * options_.batch;
  return {order_.begin() + first, order_.begin() + std::min(first + options_.batch, examples_)};
}

}  // namespace treadle::train
