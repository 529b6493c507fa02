#pragma once

// The shapes, types, views and values that the cases of the elementwise ops draw from.

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/case.h"
#include "conformance/inputs.h"

namespace treadle::conformance {

enum class Data : std::uint8_t {
  bell,      ///< around 0
  positive,  ///< from 0.25 to 4
  few,       ///< whole numbers from -2 to 2, so that many are equal
  any,       ///< random bits; for f32, with zeros, infinities and NaN among them
};

struct Form {
  Shape shape = {3, 5, 37};
  DType dtype = DType::f32;
  View view = View::dense;
  Data data = Data::bell;

  std::string params() const;

  /// The first operand has the view, and the others are dense.
  Draw draw(int operands) const;
  Tensor operand(Random& random) const;
};

/// Each float type, an empty and a strided tensor.
std::vector<Form> few_forms(Data data);

/// Those, every view, rank 0, a whole vector, and a size that is worth several threads.
std::vector<Form> all_forms(Data data);

/// Each integer type, dense, strided and splat.
std::vector<Form> integer_forms(Data data);

}  // namespace treadle::conformance
