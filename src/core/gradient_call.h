#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/layout.h"
#include "treadle/tensor.h"

namespace treadle {

struct Record;

/// One for each input, in its shape and any float type. No tensor, or a list that ends early, stands for zeros.
using Gradients = std::vector<Tensor>;

/// What a gradient rule is given. A rule sees broadcast operands at their full shape; the sweep sums over the repeats.
class GradientCall {
 public:
  GradientCall(const Record& record, std::span<const Tensor> gradients) : record_(record), gradients_(gradients) {}

  int inputs() const;

  /// Whether anything needs this input's gradient. False if there is no such input.
  bool wants(int input) const;

  /// All about an input but its elements.
  const Layout& layout(int input) const;

  /// An operand as it was when the op ran. Throws ValueError if it has been written to since, so ask only if needed.
  const Tensor& input(int index) const;
  const Tensor& output(int index = 0) const;

  /// With its result's shape and type, and any strides. No tensor stands for zeros, but at least one result has one.
  const Tensor& gradient(int output = 0) const { return gradients_[output]; }

 private:
  void require_unchanged(const Tensor& operand, std::uint64_t version) const;

  const Record& record_;
  std::span<const Tensor> gradients_;
};

}  // namespace treadle
