#pragma once

// Derivatives by finite differences on the reference device, each with its own uncertainty.

#include <cstddef>
#include <optional>
#include <vector>

#include "conformance/case.h"

namespace treadle::conformance {

/// The results that can be differentiated here: the rounding of a narrower type would drown any difference.
std::vector<Tensor> f32_results(std::vector<Tensor> results);

/// The elements of those, one result after another. Dead rows are NaN.
std::vector<double> elements_of(std::span<const Tensor> results);

/// What a small step of one operand does to the elements of the f32 results, to first order.
struct Differences {
  /// For each element of the operand.
  std::vector<double> step;
  /// For each element of the results.
  std::vector<double> change;
  /// How far each change may be off. Infinite for an element that is left out: it is not finite, meets a kink or a
  /// jump, or is lost in rounding.
  std::vector<double> doubt;
  /// Whether no result moved at all.
  bool flat = false;
};

/// Steps operand `index` in a random direction, but not its `frozen` elements. `centre` holds the results' elements
/// with no step. Gives nothing if no size of step resolves at least half of those that move.
std::optional<Differences> differences(const TensorFunction& function, const Operands& operands, std::size_t index,
                                       const std::vector<bool>& frozen, const std::vector<double>& centre,
                                       Random& random);

}  // namespace treadle::conformance
