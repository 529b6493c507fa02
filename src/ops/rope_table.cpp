// From frequencies and positions to cosines and sines.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/rope.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

/// Far more than any model has. Frequencies lie in the host's memory and in every key of a kernel.
constexpr std::int64_t kMostChannels = 1 << 20;

void require_positive(std::string_view op, std::string_view role, double value) {
  if (!std::isfinite(value) || value <= 0) fail<ValueError>("{}: {} is {}, not a positive number", op, role, value);
}

void require_channels(std::string_view op, std::int64_t channels) {
  if (channels < 0 || channels > kMostChannels) {
    fail<ValueError>("{}: there can be 0 to {} channels, not {}", op, kMostChannels, channels);
  }
}

void require_positions(std::string_view op, std::string_view role, const Layout& positions, bool sectioned) {
  if (!is_float(positions.dtype) && positions.dtype != DType::i32 && positions.dtype != DType::i64) {
    fail<TypeError>("{}: {} are {}, not i32, i64 or floats", op, role, name(positions.dtype));
  }
  if (positions.shape.rank() + (sectioned ? 1 : 2) > kMaxRank) {
    fail<ShapeError>("{}: {} {} have too many axes to add two", op, role, to_string(positions.shape));
  }
}

/// The share of its own frequency that each pair keeps.
class YarnRamp {
 public:
  YarnRamp(const Yarn& yarn, std::int64_t channels, double base) : blend_(yarn.blend) {
    constexpr std::string_view kOp = "rope_frequencies";
    const auto context = static_cast<double>(yarn.original_context);
    require_positive(kOp, "YaRN's original context", context);
    require_positive(kOp, "YaRN's beta_fast", yarn.beta_fast);
    require_positive(kOp, "YaRN's beta_slow", yarn.beta_slow);
    if (!std::isfinite(yarn.blend)) fail<ValueError>("{}: YaRN's blend is {}", kOp, yarn.blend);
    if (base <= 1) fail<ValueError>("{}: YaRN needs a base above 1, not {}", kOp, base);

    const auto size = static_cast<double>(channels);
    const auto pair_that_turns = [&](double times) {
      return size / 2 * std::log(context / (2 * std::numbers::pi * times)) / std::log(base);
    };
    const double fast = pair_that_turns(yarn.beta_fast);
    const double slow = pair_that_turns(yarn.beta_slow);
    start_ = std::max(yarn.truncate ? std::floor(fast) : fast, 0.0);
    length_ = std::max(std::min(yarn.truncate ? std::ceil(slow) : slow, size - 1) - start_, 0.001);
  }

  double kept(std::int64_t pair) const {
    return blend_ * (1 - std::clamp((static_cast<double>(pair) - start_) / length_, 0.0, 1.0));
  }

 private:
  double blend_;
  double start_ = 0;
  double length_ = 0;
};

std::vector<std::int32_t> axes_of_pairs(const RopeSections& sections, std::int64_t pairs) {
  std::vector<std::int32_t> axes;
  const std::int64_t count = std::ssize(sections.pairs);
  for (std::int32_t axis = 0; axis < count; ++axis) {
    const std::int64_t most = sections.pairs[axis];
    if (most < 0) fail<ValueError>("rope_table: section {} has {} pairs", axis, most);
    axes.insert(axes.end(), std::min(most, pairs - std::ssize(axes)), axis);
  }
  if (count > 0 && std::ssize(axes) < pairs) {
    fail<ValueError>("rope_table: the sections hold {} of the {} pairs", axes.size(), pairs);
  }
  axes.resize(pairs);
  if (count == 0 || !sections.interleaved) return axes;
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    axes[pair] = pair / count < sections.pairs[pair % count] ? static_cast<std::int32_t>(pair % count) : 0;
  }
  return axes;
}

}  // namespace

namespace ops {

Signature RopeTable::infer(Layouts inputs) const {
  require_positions(kName, "the positions", inputs[0], sectioned);
  if (!std::isfinite(magnitude)) fail<ValueError>("rope_table: the magnitude is {}", magnitude);
  for (const double frequency : frequencies) {
    if (!std::isfinite(frequency)) fail<ValueError>("rope_table: a frequency is {}", frequency);
  }
  Shape shape = outer_axes(inputs[0].shape, sectioned ? 1 : 0);
  shape.push_back(2);
  shape.push_back(std::ssize(frequencies));
  Signature signature{{Result::fresh(DType::f32, shape)}};
  if (shape.rank() > 2) signature.row_wise = {0};
  return signature;
}

void RopeTable::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<double> positions = inputs[0].read_all();
  const std::int64_t per_token = positions_per_token(inputs[0].shape());
  for (std::int64_t token = 0; 2 * token < outputs[0].rows(); ++token) {
    std::vector<double> cosines;
    std::vector<double> sines;
    for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
      const double angle = positions[token * per_token + axes[pair]] * frequencies[pair];
      cosines.push_back(magnitude * std::cos(angle));
      sines.push_back(magnitude * std::sin(angle));
    }
    outputs[0].write(2 * token, cosines);
    outputs[0].write(2 * token + 1, sines);
  }
}

Gradients RopeTable::gradient(const GradientCall& call) const {
  const Tensor& table = call.output();
  const Tensor by_angle =
      select(call.gradient(), -2, 1) * select(table, -2, 0) - select(call.gradient(), -2, 0) * select(table, -2, 1);
  const Shape& positions = call.layout(0).shape;
  const Shape shape = {positions_per_token(positions), std::ssize(frequencies)};
  std::vector<float> rates(shape.count());
  for (std::int64_t pair = 0; pair < shape[1]; ++pair) {
    rates[axes[pair] * shape[1] + pair] = static_cast<float>(frequencies[pair]);
  }
  return {reshape(linear(by_angle, from_values(rates, shape, table.device())), positions)};
}

}  // namespace ops

std::vector<double> rope_frequencies(std::int64_t rotary_dims, double base, const RopeOptions& options) {
  constexpr std::string_view kOp = "rope_frequencies";
  const std::int64_t pairs = rotary_dims / 2;
  require_channels(kOp, rotary_dims);
  if (rotary_dims % 2 != 0) fail<ValueError>("{}: {} channels do not form pairs", kOp, rotary_dims);
  if (options.runs < 1 || pairs % options.runs != 0) {
    fail<ValueError>("{}: {} pairs do not form {} equal runs", kOp, pairs, options.runs);
  }
  if (!options.divisors.empty() && std::ssize(options.divisors) != pairs) {
    fail<ValueError>("{}: there are {} divisors for {} pairs", kOp, options.divisors.size(), pairs);
  }
  require_positive(kOp, "the base", base);
  require_positive(kOp, "the factor", options.factor);
  for (const double divisor : options.divisors) require_positive(kOp, "a divisor", divisor);

  const std::int64_t run = pairs / options.runs;
  std::optional<YarnRamp> ramp;
  if (options.yarn) ramp.emplace(*options.yarn, 2 * run, base);
  std::vector<double> frequencies;
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const double plain = std::pow(base, -static_cast<double>(pair % run) / static_cast<double>(run));
    const double slowed = plain / options.factor;
    const double blended = ramp ? std::lerp(slowed, plain, ramp->kept(pair)) : slowed;
    frequencies.push_back(options.divisors.empty() ? blended : blended / options.divisors[pair]);
  }
  return frequencies;
}

float yarn_magnitude(double factor) {
  require_positive("yarn_magnitude", "the factor", factor);
  return static_cast<float>(1 + std::log(factor) / 10);
}

Tensor rope_table(const Tensor& positions, std::vector<double> frequencies, float magnitude,
                  const RopeSections& sections) {
  const bool sectioned = !sections.pairs.empty();
  if (sectioned && (positions.rank() == 0 || positions.size(-1) != std::ssize(sections.pairs))) {
    fail<ShapeError>("rope_table: the positions {} are not [..., {}], one for each section",
                     to_string(positions.shape()), sections.pairs.size());
  }
  std::vector<std::int32_t> axes = axes_of_pairs(sections, std::ssize(frequencies));
  return apply(ops::RopeTable{std::move(frequencies), magnitude, sectioned, std::move(axes)}, {positions});
}

Tensor timestep_embedding(const Tensor& timesteps, std::int64_t width, double max_period) {
  constexpr std::string_view kOp = "timestep_embedding";
  require_positions(kOp, "the timesteps", timesteps.data().layout, false);
  require_channels(kOp, width);
  require_positive(kOp, "max_period", max_period);
  Shape shape = timesteps.shape();
  shape.push_back(width / 2 * 2);
  const Tensor waves = reshape(rope_table(timesteps, rope_frequencies(shape[-1], max_period)), shape);
  return width % 2 == 0 ? waves : pad(waves, -1, 0, 1);
}

}  // namespace treadle
