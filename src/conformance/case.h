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
  /// The useful arithmetic of a timed case, with a multiply-add as two.
  double flops = 0;

  /// Whether this is a model-sized case for `perf`, which has no oracle.
  bool is_timed() const { return oracles.empty(); }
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

/// Adds a case in which each element of a result may be off by `roundings` roundings of its magnitude, and by those of
/// storing it. `magnitudes` is run on the reference and gives a float for each element, whose sign is ignored: for a
/// sum of products, the same sum of their absolute values. Integer results must be exact.
void add_rounded(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function,
                 const TensorFunction& magnitudes, double roundings);

/// Adds a case for `perf` alone.
void add_timed(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function,
               double flops = 0);

/// The function that takes the inputs of `function`, then a gradient for each of its `results`, and returns the
/// gradients of the float inputs.
TensorFunction backward(const TensorFunction& function, std::size_t results = 1);

/// The cases that have an oracle, those of one op side by side.
Cases all_cases();

/// The cases for `perf`.
Cases timed_cases();

}  // namespace treadle::conformance
