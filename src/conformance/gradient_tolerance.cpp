#include "conformance/gradient_tolerance.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/fail.h"
#include "core/tensor_data.h"
#include "ops/linear.h"

namespace treadle::conformance {
namespace {

/// A gradient may lose half the digits of an f32 to cancellation.
constexpr double kGradientRoundoff = 0x1p-12;
/// What rounding to 8 bits does to a typical activation, which is a third of its block's largest: 3 / 127 / sqrt(12).
constexpr double kCodeRoundoff = 0x1p-7;
/// The errors of a sum with random signs add as squares. This many times their root is allowed.
constexpr double kMargin = 4;

/// Whether an output is computed from a product whose activations the device is allowed to round to 8 bits.
bool depends_on_codes(const Graph& graph) {
  std::unordered_set<const Buffer*> needed;
  for (const Tensor& output : graph.outputs) needed.insert(output.data().buffer.get());
  const auto is_needed = [&](const Tensor& value) { return needed.contains(value.data().buffer.get()); };
  for (std::size_t left = graph.nodes.size(); left > 0; --left) {
    const Node& node = graph.nodes[left - 1];
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    if (node.op.as<ops::Linear>() != nullptr && !is_float(node.inputs[1].dtype())) return true;
    for (const Tensor& input : node.inputs) needed.insert(input.data().buffer.get());
  }
  return false;
}

}  // namespace

double gradient_roundoff(const Graph& graph) { return depends_on_codes(graph) ? kCodeRoundoff : kGradientRoundoff; }

double compare_with_differences(const std::vector<double>& gradient, const std::vector<double>& weights,
                                const Differences& found, double roundoff) {
  double predicted = 0;
  double term_squares = 0;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (found.step[i] == 0) continue;
    if (!std::isfinite(gradient[i])) fail<ValueError>("element {} of the gradient is {}", i, gradient[i]);
    const double term = gradient[i] * found.step[i];
    predicted += term;
    term_squares += term * term;
  }
  double observed = 0;
  double doubt_squares = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    observed += weights[i] * found.change[i];
    doubt_squares += weights[i] * found.doubt[i] * weights[i] * found.doubt[i];
  }
  const double tolerance = kMargin * (std::sqrt(doubt_squares) + roundoff * std::sqrt(term_squares));
  const double distance = std::abs(predicted - observed);
  if (distance > tolerance) {
    fail<ValueError>("the gradient gives a change of {:.6g}, but differences give {:.6g} +- {:.2g}", predicted,
                     observed, tolerance);
  }
  return distance > 0 ? distance / tolerance : 0;
}

}  // namespace treadle::conformance
