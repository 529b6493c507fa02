#include "support/oracle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "base/environment.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "support/test_file.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

struct Array {
  DType dtype = DType::f32;
  Shape shape;
  std::vector<double> values;

  Tensor on(Device& device) const {
    return conformance::replica(conformance::encoded(std::vector<float>(values.begin(), values.end()), shape, dtype),
                                device);
  }
};

/// By role, then by position.
using Arrays = std::map<std::string, std::map<std::size_t, Array>>;

Arrays read_case(const std::string& name) {
  const std::size_t slash = name.find('/');
  const std::string prefix = name.substr(slash + 1) + " ";
  std::ifstream file(test_file("ops/fixtures/" + name.substr(0, slash) + ".txt"));
  Arrays arrays;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(prefix)) continue;
    std::istringstream words(line.substr(prefix.size()));
    std::string role;
    std::string word;
    int rank = 0;
    words >> role >> word >> rank;
    const std::size_t digits = role.find_first_of("0123456789");
    Array& array = arrays[role.substr(0, digits)][std::stoul(role.substr(digits))];
    array.dtype = parse_dtype(word);
    while (array.shape.rank() < rank && words >> word) array.shape.push_back(std::stoll(word));
    while (words >> word) array.values.push_back(std::stod(word));
  }
  return arrays;
}

void expect_close(const Tensor& got, const Array& wanted, double roundings, const std::string& what) {
  ASSERT_EQ(to_string(got.shape()), to_string(wanted.shape)) << what;
  ASSERT_EQ(is_float(got.dtype()), is_float(wanted.dtype)) << what;
  double squares = 0;
  for (const double value : wanted.values) squares += std::isfinite(value) ? value * value : 0;
  const double typical = std::sqrt(squares / static_cast<double>(std::max<std::int64_t>(got.count(), 1)));
  const double share = is_float(wanted.dtype) ? roundings * conformance::kRoundoff : 0;
  const std::vector<double> values = conformance::values_of(got);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double expected = wanted.values.at(i);
    if (values[i] == expected || (std::isnan(values[i]) && std::isnan(expected))) continue;
    ASSERT_TRUE(std::isfinite(expected)) << what << " at " << i << " is " << values[i] << ", not " << expected;
    ASSERT_NEAR(values[i], expected, share * std::max(typical, std::abs(expected))) << what << " at " << i;
  }
}

/// The results of `function`, then the gradients that the case has.
std::vector<Tensor> differentiate(const TensorFunction& function, std::span<const Tensor> inputs, Arrays& arrays,
                                  std::span<const Tensor> seeds) {
  if (arrays["gradient"].empty()) return function(inputs);
  std::vector<Tensor> parameters;
  for (const auto& [index, array] : arrays["gradient"]) parameters.push_back(inputs[index]);
  Tape tape(parameters);
  std::vector<Tensor> results = function(inputs);
  std::vector<Tensor> seeded;
  for (const auto& [index, array] : arrays["seed"]) seeded.push_back(results.at(index));
  for (const Tensor& gradient : tape.gradients(seeded, seeds)) results.push_back(gradient);
  return results;
}

std::vector<Tensor> placed(const std::map<std::size_t, Array>& arrays, Device& device) {
  std::vector<Tensor> tensors;
  for (const auto& [index, array] : arrays) tensors.push_back(array.on(device));
  return tensors;
}

}  // namespace

void expect_oracle_of(const std::string& name, const TensorFunction& function, double roundings) {
  Arrays arrays = read_case(name);
  ASSERT_FALSE(arrays["result"].empty()) << "there is no case " << name;
  Device* const tested = &open_device(environment("TREADLE_TEST_DEVICE").value_or("cpu"));
  for (Device* device : {&conformance::reference(), tested}) {
    SCOPED_TRACE(name + " on " + describe(*device).name);
    const std::vector<Tensor> seeds = placed(arrays["seed"], *device);
    const auto whole = [&](std::span<const Tensor> inputs) { return differentiate(function, inputs, arrays, seeds); };
    const std::vector<Tensor> eager = whole(placed(arrays["input"], *device));
    ASSERT_EQ(eager.size(), arrays["result"].size() + arrays["gradient"].size());
    auto got = eager.begin();
    for (const std::string role : {"result", "gradient"}) {
      for (const auto& [index, array] : arrays[role]) {
        expect_close(*got++, array, device == tested ? 4 * roundings : roundings, role + std::to_string(index));
      }
    }
    if (device != tested || arrays["input"].empty()) continue;
    const std::vector<Tensor> inputs = placed(arrays["input"], *device);
    const std::vector<Tensor> replayed = Program(whole, inputs).run(inputs);
    for (std::size_t i = 0; i < eager.size(); ++i) {
      EXPECT_TRUE(conformance::bytes_of(replayed[i]) == conformance::bytes_of(eager[i])) << "compiled, value " << i;
    }
  }
}

}  // namespace treadle::test
