// The reference is what all else is held against, so it is held against PyTorch: see tests/oracles/make_op_fixtures.py.

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>

#include "ops/paged_attention.h"
#include "support/tensors.h"
#include "support/test_file.h"

namespace treadle::test {
namespace {

class Reference : public testing::Test {
 protected:
  void SetUp() override {
    std::ifstream file(test_file("backends/fixtures/ops.txt"));
    std::string name;
    for (int rank = 0; file >> name >> rank;) {
      Array& array = arrays_[name];
      for (std::int64_t size = 0; array.shape.rank() < rank && file >> size;) array.shape.push_back(size);
      array.values.resize(array.shape.count());
      for (double& value : array.values) file >> value;
    }
    ASSERT_TRUE(file.eof());
  }

  Tensor input(const std::string& name, DType dtype = DType::f32) const {
    const Array& array = arrays_.at(name);
    return conformance::encoded(Floats(array.values.begin(), array.values.end()), array.shape, dtype);
  }

  /// Each of `roundings` to f32 may cost 2^-24 of the value, or of `term_size` where rounded terms can cancel.
  void expect(const std::string& name, const Tensor& result, int roundings = 1, double term_size = 0) const {
    const Array& expected = arrays_.at(name);
    ASSERT_EQ(result.shape(), expected.shape) << name;
    const std::vector<double> values = conformance::values_of(result);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double tolerance = roundings * 0x1p-24 * std::max(term_size, std::abs(expected.values[i]));
      EXPECT_NEAR(values[i], expected.values[i], tolerance + kFloat64Slack) << name << " at " << i;
    }
  }

 private:
  /// PyTorch's GELU cancels in float64, and the file keeps 12 digits.
  static constexpr double kFloat64Slack = 1e-10;

  struct Array {
    Shape shape;
    std::vector<double> values;
  };
  std::map<std::string, Array> arrays_;
};

TEST_F(Reference, Arithmetic) {
  expect("add", input("x") + input("column"));
  expect("subtract", input("column") - input("x"));
  expect("multiply", input("x") * input("y"));
  expect("divide", input("x") / input("column"));
}

TEST_F(Reference, Activations) {
  expect("relu", relu(input("x")));
  expect("silu", silu(input("x")));
  expect("gelu", gelu(input("x")));
  expect("gelu_tanh", activate(input("x"), Activation::gelu_tanh));
  expect("swiglu", gated(input("x"), input("y"), Activation::silu), 2);
}

TEST_F(Reference, Norms) {
  expect("rms_norm", rms_norm(input("x"), 0.25F));
  expect("layer_norm", layer_norm(input("x"), 0.25F));
}

TEST_F(Reference, LinearAndTakeRows) {
  expect("linear", linear(input("x"), input("weight")));
  expect("take_rows", take_rows(input("weight"), input("rows", DType::i64)));
}

TEST_F(Reference, Rope) {
  const Tensor table = rope_table(input("positions", DType::i32), rope_frequencies(8, 10000), 1.5F);
  expect("rope_table", table);
  // Two terms of at most 1.5 times a channel, which is below 4, come from the rounded table.
  expect("rope_half", rope(input("heads"), table, RopePairing::half), 2, 12);
  expect("rope_interleaved", rope(input("heads"), table, RopePairing::interleaved), 2, 12);
}

TEST_F(Reference, CausalAttentionWithGroupedHeads) {
  std::vector<std::int32_t> positions;
  std::vector<std::int32_t> sequences;
  for (std::int32_t token = 0; token < 38; ++token) {
    positions.push_back(token % 35);
    sequences.push_back(token / 35);
  }
  const TokenPlaces places = {indices(positions, reference()), indices(sequences, reference()),
                              reshape(indices({2, 0, 1, -1}, reference()), {2, 2})};
  const KvPages pages =
      write_cache(make_kv_pages(3, 2, 3, DType::f32, reference()), input("keys"), input("values"), places);
  expect("attention", paged_attention(input("queries"), pages, places, 0.75F));
  expect("attention_with_options",
         paged_attention(input("queries"), pages, places, {0.75F, 9, 1.5F, input("distance_bias")}));
}

}  // namespace
}  // namespace treadle::test
