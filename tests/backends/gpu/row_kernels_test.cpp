// What the harness does not show of the kernels over rows and indices: several passes, bad indices and equal bits.

#include <gtest/gtest.h>

#include <functional>
#include <limits>

#include "backends/gpu/strict_device.h"
#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/peak.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using conformance::integers;
using conformance::replica;
using conformance::View;
using X = const Tensor&;

class RowKernels : public NeedsOpenCl {
 protected:
  static Device& device() { return open_device("opencl:0"); }

  static bool is_as_on_reference(std::vector<Tensor> inputs, const std::function<Tensor(Tensors)>& function) {
    const Tensor expected = function(inputs);
    for (Tensor& input : inputs) input = replica(input, device());
    return same_bits(function(inputs), expected);
  }

  conformance::Random random_{1};
};

// Sums of small whole numbers are exact in any order.
TEST_F(RowKernels, ALongRowTakesThreeRounds) {
  const Tensor x = integers(random_, {1, 1024 * 1024 + 5}, -3, 3, DType::f32);
  EXPECT_TRUE(is_as_on_reference({x}, [](Tensors in) { return sum(in[0], 1); }));
  EXPECT_TRUE(is_as_on_reference({x}, [](Tensors in) { return cumsum(in[0], 1); }));
  EXPECT_TRUE(is_as_on_reference({cumsum(x, 1)}, [](Tensors in) { return argmin(in[0], 1); }));
}

TEST_F(RowKernels, BitsDependOnNeitherStridesNorOtherRows) {
  const std::function<Tensor(X)> functions[] = {[](X x) { return sum(x, 1); }, [](X x) { return logsumexp(x, 1); },
                                                [](X x) { return softmax(x); }, [](X x) { return layer_norm(x, 0); }};
  for (const std::int64_t width : {19, 300, 2100}) {
    const Tensor x = conformance::floats(random_, {11, width});
    for (const auto& function : functions) {
      const Tensor all = function(replica(x, device()));
      EXPECT_TRUE(same_bits(function(replica(viewed(x, View::transposed), device())), all)) << width;
      EXPECT_TRUE(same_bits(function(replica(slice(x, 0, 7, 8), device())), slice(all, 0, 7, 8))) << width;
    }
  }
}

TEST_F(RowKernels, ScattersMoreRepeatedIndicesThanATileHolds) {
  for (const Shape& of_indices : {Shape{4500, 3}, Shape{4500, 1}}) {
    const std::vector inputs = {integers(random_, {700, 3}, -9, 9, DType::f32), integers(random_, of_indices, 0, 699),
                                integers(random_, {4500, 3}, -999, 999, DType::f32)};
    EXPECT_TRUE(is_as_on_reference(inputs, [](Tensors in) { return scatter(in[0], 0, in[1], in[2]); }));
    EXPECT_TRUE(is_as_on_reference(inputs, [](Tensors in) { return scatter_add(in[0], 0, in[1], in[2]); }));
  }
}

TEST_F(RowKernels, ADeadRowWithAValidIndexNeitherReplacesNorAdds) {
  const Tensor places = with_live_rows(indices({1, 1, 1, 0}, device()), indices({2}, device()));
  const Tensor values = vector_of({1, 2, 4, 8}, device());
  EXPECT_EQ(to_floats(scatter(filled({2}, 16, device()), 0, places, values)), (Floats{16, 2}));
  EXPECT_EQ(to_floats(scatter_add(filled({2}, 16, device()), 0, places, values)), (Floats{16, 19}));
}

TEST_F(RowKernels, OrdersTheExtremesOfI64Exactly) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  const Tensor x = from_values(std::vector<std::int64_t>{kMost, -kMost, kMost - 1, -kMost - 1, kMost}, {5}, device());
  EXPECT_TRUE(same_bits(argsort(x), indices({3, 1, 2, 0, 4})));
  EXPECT_TRUE(same_bits(argsort(x, 0, Order::descending), indices({0, 4, 2, 1, 3})));
  EXPECT_TRUE(same_bits(argmin(x, 0, true), indices({3})));
  EXPECT_TRUE(same_bits(argmax(slice(x, 0, 3, 4), 0, true), indices({0})));
}

TEST_F(RowKernels, ABadIndexIsATypedErrorAndTheNextCallWorks) {
  const Tensor x = counting({2, 3}, device());
  for (const std::int32_t bad : {-1, 3}) {
    const Tensor targets = indices({0, bad}, device());
    const Tensor places = reshape(targets, {2, 1});
    EXPECT_TRUE(throws<IndexError>([&] { gather(x, 1, places); }, {"gather", "outside [0, 3)"}));
    EXPECT_TRUE(
        throws<IndexError>([&] { scatter_add(x, 1, places, filled({}, 1, device())); }, {"scatter", "outside [0, 3)"}));
    EXPECT_TRUE(throws<IndexError>([&] { cross_entropy(x, targets); }, {"cross_entropy", "outside [0, 3)"}));
  }
  EXPECT_EQ(to_floats(index_select(x, 1, indices({2}, device()))), (Floats{2, 5}));
}

// Its result means nothing, so the harness has no case for it.
TEST_F(RowKernels, PeakBuildsAndRunsForEachResource) {
  using enum ops::Resource;
  const Tensor unaligned = slice(counting({5000}, device()), 0, 1, 5000);
  for (const ops::Resource resource : {bytes, f32_macs, int8_macs, int4_macs}) {
    EXPECT_NO_THROW(to_floats(apply(ops::Peak{resource, 2, 3}, {unaligned})));
  }
}

}  // namespace
}  // namespace treadle::test
