// What the harness does not show of the kernels that read weights: other settings, equal bits and bad values.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "backends/gpu/strict_device.h"
#include "conformance/weights.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using conformance::floats;
using conformance::replica;
using conformance::weights;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

class WeightKernels : public NeedsOpenCl {
 protected:
  static Device& device() { return open_device("opencl:0"); }

  Tensor weight(const Shape& shape, DType dtype) { return replica(weights(random_, shape, dtype), device()); }
  Tensor input(const Shape& shape) { return replica(floats(random_, shape), device()); }

  conformance::Random random_{1};
};

TEST_F(WeightKernels, BitsDependOnNeitherPackingNorTheSizeOfASubgroup) {
  const StrictDevice other({}, {.repack = false, .lanes = 64});
  for (const DType dtype : {DType::q4_0, DType::q2_k}) {
    const Tensor stored = weights(random_, {141, 768}, dtype);
    const Tensor in_panels = pack(replica(stored, device()));
    const Tensor as_stored = pack(replica(stored, *other));
    EXPECT_TRUE(same_bits(contiguous(as_stored), stored));
    for (const std::int64_t tokens : {1, 5, 70}) {
      const Tensor x = floats(random_, {tokens, 768});
      EXPECT_TRUE(same_bits(linear(replica(x, *other), as_stored), linear(replica(x, device()), in_panels)))
          << name(dtype) << ", " << tokens;
    }
  }
}

TEST_F(WeightKernels, ATokenHasTheSameBitsAloneAndAmongAFew) {
  for (const DType dtype : {DType::f16, DType::q4_0}) {
    const Tensor w = pack(weight({19, 2080}, dtype));
    const Tensor x = input({8, 2080});
    EXPECT_TRUE(same_bits(linear(slice(x, 0, 7, 8), w), slice(linear(x, w), 0, 7, 8))) << name(dtype);
  }
}

TEST_F(WeightKernels, FusionKeepsTheBits) {
  const Tensor gate = pack(weight({37, 96}, DType::q4_0));
  const Tensor up = pack(weight({37, 96}, DType::f16));
  const Tensor bias = input({37});
  const auto block = [&](const Tensor& x, const Tensor& residual) {
    const Tensor normed = rms_norm(x, 1e-6F);
    return residual + silu(linear(normed, gate) * bias + bias) * linear(normed, up);
  };
  for (const std::int64_t tokens : {1, 20}) {
    const Tensor x = input({tokens, 96});
    const Tensor residual = input({tokens, 37});
    EXPECT_TRUE(same_bits(compile(block, x, residual)(x, residual), block(x, residual))) << tokens;
  }
}

TEST_F(WeightKernels, ProductsThatShareALaunchKeepTheirBits) {
  const Tensor gain = input({2080});
  std::vector<Tensor> w;
  for (const std::int64_t rows : {140, 140, 17, 129, 8}) w.push_back(pack(weight({rows, 2080}, DType::q4_0)));
  const auto block = [&](std::span<const Tensor> in) {
    const Tensor x = layer_norm(in[0], 1e-6F) * gain;
    const Tensor y = rms_norm(in[0], 1e-6F);
    const Tensor gates = silu(linear(x, w[0]));
    return std::vector{gates * linear(x, w[1]), linear(y, w[2]), linear(y, w[3]), linear(y, w[4])};
  };
  for (const std::int64_t tokens : {1, 5, 20, 70}) {
    const std::vector x{input({tokens, 2080})};
    const std::vector<Tensor> fused = Program(block, x).run(x);
    const std::vector<Tensor> eager = block(x);
    for (std::size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(same_bits(fused[i], eager[i])) << tokens << ", " << i;
  }
}

TEST_F(WeightKernels, AnActivationThatIsNotFiniteSpoilsItsTokenAndNoOther) {
  const Tensor w = pack(weight({1, 64}, DType::q4_0));
  Floats x(3 * 64, 1);
  x[41] = kNan;
  x[2 * 64 + 2] = -kInfinity;
  const Floats y = to_floats(linear(from_values(x, {3, 64}, device()), w));
  EXPECT_TRUE(std::isnan(y[0]));
  EXPECT_TRUE(std::isfinite(y[1]));
  EXPECT_TRUE(std::isnan(y[2]));
}

TEST_F(WeightKernels, EncodersGiveTheHostsValuesAtEverySize) {
  Floats values;
  for (const float size : {0.0F, 1e-42F, 1e-30F, 1e-7F, 1e-4F, 1.0F, 3e5F, 1e10F, 1e20F, 1e37F}) {
    for (const float value : to_floats(floats(random_, {64}))) values.push_back(size * value);
  }
  values.insert(values.end(), 32, 0.3F);
  for (const float odd : {kNan, kInfinity, -kInfinity}) {
    values.insert(values.end(), 32, 1);
    values[values.size() - 9] = odd;
  }
  using enum DType;
  for (const DType dtype : {q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, mxfp4}) {
    const Floats expected = to_floats(quantize(vector_of(values, reference()), dtype));
    const Floats got = to_floats(to(quantize(vector_of(values, device()), dtype), reference()));
    for (std::size_t i = 0; i < values.size(); ++i) {
      ASSERT_TRUE(std::isfinite(expected[i]) ? got[i] == expected[i] : !std::isfinite(got[i]))
          << name(dtype) << " at " << i << ": " << got[i] << ", not " << expected[i];
    }
  }
  EXPECT_TRUE(throws<UnsupportedError>([&] { quantize(input({256}), q4_k); }, {"no encoder"}));
}

TEST_F(WeightKernels, ABadIndexIsATypedErrorAndTheNextCallWorks) {
  const Tensor experts = counting({3, 1, 1}, device());
  const auto mix = [&](const std::vector<std::int32_t>& ids) {
    const std::int64_t tokens = std::ssize(ids);
    return expert_linear(filled({tokens, 1}, 2, device()), experts, reshape(indices(ids, device()), {tokens, 1}));
  };
  for (const std::int32_t bad : {-1, 3}) {
    for (const DType dtype : {DType::f16, DType::q4_0}) {
      const Tensor table = pack(weight({3, 32}, dtype));
      EXPECT_TRUE(throws<IndexError>([&] { take_rows(table, indices({0, bad}, device())); }, {"outside [0, 3)"}));
    }
    EXPECT_TRUE(throws<IndexError>([&] { mix({bad}); }, {"expert_linear", "outside [0, 3)"}));
    EXPECT_TRUE(throws<IndexError>([&] { mix({2, 1, bad, 2, 0}); }, {"expert_linear", "outside [0, 3)"}));
  }
  EXPECT_EQ(to_floats(mix({2, 1, 2, 2, 0})), (Floats{4, 2, 4, 4, 0}));
}

}  // namespace
}  // namespace treadle::test
