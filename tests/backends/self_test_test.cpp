#include <gtest/gtest.h>

#include <algorithm>

#include "backends/cpu/dispatch.h"
#include "backends/cpu/isa/product.h"

namespace treadle::cpu_backend {
namespace {

const Isa& best() { return *usable_instruction_sets().front(); }

/// The best kernels, but that those for one type leave out the last step.
template <DType kBroken>
const ProductKernels& short_of_a_step(DType weight) {
  static const ProductKernels broken = [] {
    ProductKernels kernels = best().product(kBroken);
    kernels.multiply_tiles = [](const TileCall& call) {
      TileCall shorter = call;
      shorter.steps = std::max<std::int64_t>(1, call.steps - 1);
      best().product(kBroken).multiply_tiles(shorter);
    };
    return kernels;
  }();
  return weight == kBroken ? broken : best().product(weight);
}

TEST(SelfTest, PassesKernelsThatAgree) {
  for (const Isa* isa : usable_instruction_sets()) EXPECT_TRUE(passes_self_test(*isa, best())) << isa->name;
}

TEST(SelfTest, FailsWrongProducts) {
  for (const auto product : {short_of_a_step<DType::f16>, short_of_a_step<DType::q8_0>, short_of_a_step<DType::q4_k>}) {
    Isa broken = best();
    broken.product = product;
    EXPECT_FALSE(passes_self_test(broken, best()));
  }
}

}  // namespace
}  // namespace treadle::cpu_backend
