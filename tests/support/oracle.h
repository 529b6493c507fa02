#pragma once

#include <span>
#include <string>

#include "conformance/case.h"
#include "treadle/program.h"

namespace treadle::test {

void expect_oracle_of(const std::string& name, const TensorFunction& function, double roundings);

/// Holds `function`, which returns a tensor or a vector of them, against a case that tests/oracles/op_fixtures.py
/// wrote, named as "family/case": its results and all gradients that the case has. On the reference, a float may be off
/// by `roundings` f32 roundings of itself or of its array's root mean square. The CPU, which also rounds within an op,
/// gets four times as many, and must give the same bits when compiled. TREADLE_TEST_DEVICE puts a device in its place.
template <class Function>
void expect_oracle(const std::string& name, const Function& function, double roundings = 8) {
  expect_oracle_of(name, [&](std::span<const Tensor> in) { return conformance::as_list(function(in)); }, roundings);
}

}  // namespace treadle::test
