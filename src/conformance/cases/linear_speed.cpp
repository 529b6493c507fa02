#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"

namespace treadle::conformance {

/// The up projection of a model of a billion weights: decoding one token, a batch of them, and a prompt.
void add_linear_speed_cases(Cases& cases) {
  constexpr std::int64_t kWidth = 2048;
  constexpr std::int64_t kOutputs = 8192;
  for (const DType weight : {DType::f32, DType::f16, DType::q8_0, DType::q4_0, DType::q4_k, DType::q6_k}) {
    for (const std::int64_t tokens : {1, 8, 256}) {
      add_timed(
          cases, "linear",
          fmt::format("weight={},packed=1,x=f32[{},{}],outputs={}", name(weight), tokens, kWidth, kOutputs),
          [=](Random& random) -> Operands {
            return {floats(random, {tokens, kWidth}), {weights(random, {kOutputs, kWidth}, weight), true}};
          },
          [](std::span<const Tensor> in) { return as_list(linear(in[0], in[1])); },
          static_cast<double>(2 * tokens * kWidth * kOutputs));
    }
  }
}

}  // namespace treadle::conformance
