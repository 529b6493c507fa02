#include "compile/overlaps.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/graph.h"
#include "core/tensor_data.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

TEST(Overlaps, CountWhatOverlapFindsPairByPair) {
  Floats memory(12);
  const auto off_the_host = [] {
    return Tensor({&cpu(), std::make_shared<StandIn>(32, 0), 0, dense_layout(DType::f32, {8})});
  };
  const std::vector<Tensor> wholes = {empty({8}), wrap(memory.data(), {8}, DType::f32),
                                      wrap(&memory[4], {8}, DType::f32), off_the_host(), off_the_host()};
  conformance::Random random(1);
  std::vector<Tensor> parts;
  for (int i = 0; i < 100; ++i) {
    TensorData data = wholes[random.integer(0, std::ssize(wholes) - 1)].data();
    const std::int64_t start = random.integer(0, 8);
    data.offset = 4 * start;
    data.layout.shape = {random.integer(0, 8 - start)};
    parts.emplace_back(data);
  }

  const Tensors set = Tensors(parts).first(50);
  Overlaps overlaps;
  overlaps.assign(wholes);
  overlaps.assign(set);
  for (const Tensor& part : parts) {
    EXPECT_EQ(overlaps.count(part), std::ranges::count_if(set, [&](const Tensor& one) { return overlap(one, part); }));
  }
}

}  // namespace
}  // namespace treadle::test
