#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <thread>

#include "ops/paged_attention.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

std::vector<Device*> every_device() {
  std::vector<Device*> devices = {&reference()};
  for (const std::string& isa : cpu_instruction_sets()) devices.push_back(&open_device("cpu", {2, isa}));
  return devices;
}

TEST(Devices, OpenByNameAndEqualArgumentsGiveTheSameOne) {
  for (const std::string& name : device_names()) EXPECT_EQ(describe(open_device(name)).name, name);
  EXPECT_EQ(&open_device("cpu"), &cpu());
  EXPECT_EQ(&open_device("cpu", {3, "generic"}), &open_device("cpu", {3, "generic"}));
  EXPECT_NE(&open_device("cpu", {3, "generic"}), &open_device("cpu", {2, "generic"}));
  EXPECT_GT(describe(cpu()).memory_bytes, 0);
}

TEST(Devices, ThatDoNotExistAreRefusedWithTheChoices) {
  EXPECT_TRUE(throws<DeviceError>([] { open_device("tpu"); }, {"tpu", "cpu", "reference"}));
  EXPECT_TRUE(throws<DeviceError>([] { open_device("cpu", {.isa = "mmx"}); }, {"mmx", "generic"}));
  EXPECT_TRUE(throws<Error>([] { open_device("cpu", {.threads = -1}); }, {"-1"}));
}

TEST(Devices, KeepTheSumOfAnF16ProductInF32) {
  for (Device* device : every_device()) {
    const Tensor fifties = cast(filled({1, 128}, 50, *device), DType::f16);
    EXPECT_EQ(to_floats(linear(cast(fifties, DType::f32), fifties)), Floats{320000});
    // The result fits f16, but the sum of either half does not.
    Floats signs(128, 50);
    std::fill(signs.begin() + 65, signs.end(), -50);
    EXPECT_EQ(to_floats(linear(fifties, cast(from_values(signs, {1, 128}, *device), DType::f16))), Floats{5000});
  }
}

// A causal row always sees its own key, so this is as near as one comes to being fully masked.
TEST(Devices, AttendToAKeyWhoseScoreIsFarBelowZero) {
  for (Device* device : every_device()) {
    const TokenPlaces places = {indices({0}, *device), indices({0}, *device), reshape(indices({0}, *device), {1, 1})};
    const KvPages pages = write_cache(make_kv_pages(1, 1, 4, DType::f32, *device), filled({1, 1, 4}, -1e18F, *device),
                                      counting({1, 1, 4}, *device), places);
    EXPECT_EQ(to_floats(paged_attention(filled({1, 1, 4}, 1e18F, *device), pages, places, 1)), (Floats{0, 1, 2, 3}));
  }
}

TEST(Devices, LetANanActivationThroughToItsOwnRowOnly) {
  for (Device* device : every_device()) {
    Floats values(2 * 64, 1);
    values[37] = NAN;
    const Tensor x = from_values(values, {2, 64}, *device);
    for (const DType dtype : {DType::f16, DType::i8, DType::q4_0}) {
      const Floats y = to_floats(linear(x, cast(filled({1, 64}, 1, *device), dtype)));
      EXPECT_TRUE(std::isnan(y[0])) << describe(*device).description << ", " << name(dtype);
      EXPECT_NEAR(y[1], 64, 1e-4);
    }
    for (const Activation activation : {Activation::relu, Activation::silu, Activation::gelu, Activation::gelu_tanh}) {
      EXPECT_TRUE(std::isnan(to_floats(activate(x, activation))[37])) << describe(*device).description;
    }
  }
}

TEST(Devices, IgnoreAndKeepTheCallersRoundingMode) {
  for (Device* device : every_device()) {
    const Tensor x = noise({64, 64}, 1, *device);
    const Tensor expected = linear(x, x);
    std::fesetround(FE_UPWARD);
    const Tensor result = linear(x, x);
    const int mode = std::fegetround();
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(mode, FE_UPWARD);
    EXPECT_TRUE(same_bits(result, expected)) << describe(*device).description;
  }
}

TEST(Devices, ServeSeveralCallersAtOnce) {
  Device& device = open_device("cpu", {.threads = 2});
  const Tensor weight = pack(quantize(noise({256, 256}, 1, device), DType::q8_0));
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    const Tensor x = noise({3 + caller, 256}, caller, device);
    callers.emplace_back([x, &weight, expected = silu(linear(x, weight))] {
      for (int round = 0; round < 25; ++round) EXPECT_TRUE(same_bits(silu(linear(x, weight)), expected));
    });
  }
  for (std::thread& caller : callers) caller.join();
}

}  // namespace
}  // namespace treadle::test
