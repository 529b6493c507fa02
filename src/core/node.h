#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/layout.h"
#include "core/op.h"
#include "treadle/tensor.h"

namespace treadle {

/// All that a kernel may depend on: a use of an op, without the operands' addresses.
struct NodeSpec {
  Op op;
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  bool has_live_rows = false;

  void append_key(std::string& key) const;
};

/// A use of an op. An operand that is written in place is both an input and an output.
struct Node {
  Op op;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Tensor live_rows;

  Device& device() const { return outputs.front().device(); }
  NodeSpec spec() const;
};

std::vector<Layout> layouts_of(std::span<const Tensor> tensors);

/// Such as "linear(f32[4, 64], q8_0[128, 64] packed) -> f32[4, 128]".
std::string to_string(const NodeSpec& spec);

}  // namespace treadle
