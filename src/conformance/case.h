#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "conformance/bounded.h"
#include "conformance/random.h"
#include "treadle/program.h"

namespace treadle::conformance {

/// An input of a case. Each run gets a replica of it on its own device.
struct Operand {
  Operand(Tensor value, bool pack = false) : tensor(std::move(value)), packed(pack) {}  // NOLINT(*-explicit-*)

  Tensor tensor;
  bool packed;
};

using Operands = std::vector<Operand>;

/// Every call must give the same types, shapes and strides.
using Draw = std::function<Operands(Random&)>;

/// What the results should be, from exact inputs on the reference device.
using Oracle = std::function<std::vector<Bounded>(std::span<const Bounded>)>;

struct Case {
  std::string op;
  /// Such as "dtype=f16,shape=[3,5]". No two cases of an op have the same.
  std::string params;
  Draw draw;
  TensorFunction function;
  /// The results must be within the bounds of each, and have the types of the first.
  std::vector<Oracle> oracles;

  std::string label() const { return op + "(" + params + ")"; }
};

using Cases = std::vector<Case>;

/// A shape or a list of axes as a parameter: "[3,5]".
std::string text(const Shape& shape);

std::vector<Tensor> tensors_of(std::span<const Bounded> values);

template <class Value>
std::vector<Value> as_list(Value value) {
  return {std::move(value)};
}

template <class Value>
std::vector<Value> as_list(std::vector<Value> values) {
  return values;
}

/// Adds a case whose `formula` takes a span of Tensors or of Bounded values, and returns one or a vector of the same.
template <class Formula>
void add(Cases& cases, std::string op, std::string params, Draw draw, const Formula& formula) {
  const auto apply = [formula](auto inputs) { return as_list(formula(inputs)); };
  cases.push_back({std::move(op), std::move(params), std::move(draw), apply, {apply}});
}

/// Adds a case of an op that only moves or converts elements, so that one result alone is right.
void add_exact(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function);

/// The cases of every op, those of one op side by side.
Cases all_cases();

// One for each file of cases/.
void add_copy_cases(Cases& cases);
void add_take_rows_cases(Cases& cases);
void add_elementwise_cases(Cases& cases);
void add_norm_cases(Cases& cases);
void add_linear_cases(Cases& cases);
void add_rope_cases(Cases& cases);
void add_attention_cases(Cases& cases);
void add_fusion_cases(Cases& cases);

}  // namespace treadle::conformance
