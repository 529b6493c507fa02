#include "conformance/checker.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <optional>
#include <stdexcept>

#include "base/fail.h"
#include "compile/trace.h"
#include "conformance/elements.h"
#include "conformance/operands.h"
#include "core/apply.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "ops/copy.h"
#include "treadle/ops/data.h"

namespace treadle::conformance {
namespace {

class Mismatch : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A way of running a case.
struct Way {
  const char* name;
  bool replayed;
  bool fused;
  bool guarded;
};

// Guards check one launch at a time. The last way hands the device whole plans, once they are known to stay in bounds.
constexpr std::array kWays = {Way{"eager", false, false, true}, Way{"replayed unfused", true, false, true},
                              Way{"replayed fused", true, true, true},
                              Way{"replayed without guards", true, true, false}};

/// One draw of a case's inputs, and what is known of its results.
struct Trial {
  Operands operands;
  /// By oracle, then by result.
  std::vector<std::vector<Bounded>> expected;
  /// The bytes of the live rows of each eager result.
  std::vector<std::vector<std::byte>> eager_bytes;
};

Trial draw_trial(const Case& test_case, Random& random) {
  Trial trial{test_case.draw(random), {}, {}};
  for (const Oracle& oracle : test_case.oracles) {
    std::vector<Bounded> inputs;
    for (const Tensor& input : place(trial.operands, reference())) inputs.push_back(exact(input));
    trial.expected.push_back(oracle(inputs));
  }
  return trial;
}

std::string position(std::int64_t element, const Shape& shape) {
  Shape indices = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    indices[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return to_string(indices);
}

void compare_forms(const std::vector<Tensor>& results, const std::vector<Bounded>& expected) {
  if (results.size() != expected.size()) fail<Mismatch>("{} results, not {}", results.size(), expected.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].dtype() != expected[i].value.dtype() || results[i].shape() != expected[i].value.shape()) {
      fail<Mismatch>("result {} is {}, not {}", i, to_string(results[i]), to_string(expected[i].value));
    }
  }
}

double compare_with_oracles(const std::vector<Tensor>& results, const Trial& trial) {
  compare_forms(results, trial.expected.front());
  double used = 0;
  for (const std::vector<Bounded>& expected : trial.expected) {
    for (std::size_t i = 0; i < results.size(); ++i) used = std::max(used, compare_values(results[i], expected[i], i));
  }
  return used;
}

/// Keeps the first bytes that it is given, and holds later ones against them.
void compare_with_eager(const std::vector<Tensor>& results, Trial& trial) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const DType dtype = results[i].dtype();
    std::vector<std::byte> bytes = bytes_of(results[i]);
    bytes.resize(stored_bytes(dtype, live_elements(trial.expected.front()[i].value)));
    if (trial.eager_bytes.size() == i) {
      trial.eager_bytes.push_back(std::move(bytes));
    } else if (bytes != trial.eager_bytes[i]) {
      const auto byte = std::mismatch(bytes.begin(), bytes.end(), trial.eager_bytes[i].begin()).first - bytes.begin();
      fail<Mismatch>("result {} has other bits than the eager one, first at {}", i,
                     position(byte / block_bytes(dtype) * block_size(dtype), results[i].shape()));
    }
  }
}

/// A program copies the inputs that are broadcast and the results that are views. Throws UnsupportedError if the device
/// lacks such a copy, which an eager call does not need.
void require_copies(const Case& test_case, std::span<const Tensor> inputs) {
  for (const Tensor& input : inputs) {
    if (is_broadcast(input.data().layout)) clone(input);
  }
  Graph graph;
  try {
    graph = trace(test_case.function, inputs);
  } catch (const UnsupportedError&) {
    return;  // The replay will fail.
  }
  for (const Node& node : graph.nodes) {
    if (node.op.as<ops::Copy>() != nullptr) kernel_for(node.device(), node.spec());
  }
}

}  // namespace

double compare_values(const Tensor& result, const Bounded& expected, std::size_t index) {
  const std::vector<double> got = values_of(result);
  const std::vector<double> wanted = values_of(expected.value);
  const std::int64_t live = live_elements(expected.value);
  double used = 0;
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < live; ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double distance = std::abs(got[i] - wanted[i]);
    if (std::isfinite(distance) && distance <= expected.error[i]) {
      used = std::max(used, distance / expected.error[i]);
    } else if (wrong++ == 0) {
      first = i;
    }
  }
  if (wrong > 0) {
    fail<Mismatch>("{} of {} elements of result {} are wrong; the first, at {}, is {:.9g} and not {:.9g} +- {:.2g}",
                   wrong, live, index, position(first, result.shape()), got[first], wanted[first],
                   expected.error[first]);
  }
  return used;
}

Outcome Checker::check(const Case& test_case, std::uint64_t seed) {
  Outcome outcome;
  std::string stage = "on the reference";
  bool has_run = false;
  try {
    Random random(seed, test_case.label());
    std::array trials = {draw_trial(test_case, random), draw_trial(test_case, random)};
    for (const Way& way : kWays) {
      std::optional<Program> program;
      for (std::size_t draw = 0; draw < trials.size(); ++draw) {
        stage = fmt::format("{}, draw {}", way.name, draw + 1);
        Trial& trial = trials.at(draw);
        const std::vector<Tensor> inputs = place(trial.operands, way.guarded ? guarded_ : *device_);
        if (way.replayed && !program) {
          program.emplace(test_case.function, inputs, CompileOptions{.fuse = way.fused, .fallback = nullptr});
        }
        const std::vector<Tensor> results = program ? program->run(inputs) : test_case.function(inputs);
        outcome.tolerance_used = std::max(outcome.tolerance_used, compare_with_oracles(results, trial));
        if (!has_run) require_copies(test_case, place(trial.operands, *device_));
        has_run = true;
        if (device_->uses_host_memory()) compare_with_eager(results, trial);
      }
    }
  } catch (const std::exception& error) {
    // What a device can do eagerly, it must do in every way.
    if (!has_run && dynamic_cast<const UnsupportedError*>(&error) != nullptr)
      return {Status::unsupported, error.what()};
    return {Status::fail, fmt::format("{}: {}", stage, error.what())};
  }
  return outcome;
}

}  // namespace treadle::conformance
