#include "backends/cpu/kernels/quantized_step.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kStepVectors = kStep / kLanes;
constexpr std::int64_t kStepsAhead = 16;

/// Moves the last two lanes of each four up by 16 bits, so that adding all lanes gives a sum for each half of a quad.
TREADLE_INLINE U32 by_half_of_quad(U32 codes) {
  U32 shifts{};
  TREADLE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) shifts[lane] = lane % 4 / 2 * 16;
  return codes << shifts;
}

/// Up to kLanes whole steps at once: lane i of the scales and sums belongs to step i.
void quantize_steps(const float* x, std::int64_t steps, std::byte* activations, std::int64_t stride, int offset,
                    int groups) {
  // Compared as integers, NaN is the largest magnitude, so it reaches the scale and then every output.
  I32 magnitudes[kLanes] = {};
  for (std::int64_t step = 0; step < steps; ++step) {
    I32 largest{};
    TREADLE_UNROLL
    for (int i = 0; i < kStepVectors; ++i)
      largest = kLarger(largest, load<I32>(x + step * kStep + i * kLanes) & 0x7FFFFFFF);
    magnitudes[step] = largest;
  }
  const F32 largest = as<F32>(reduce_each(magnitudes, kLarger));
  const F32 scales = largest / 127.0F;
  const F32 inverses = largest > 0x1p-120F ? 127.0F / largest : F32{};

  U32 halves[2][kLanes] = {};
  for (std::int64_t step = 0; step < steps; ++step) {
    // Both sides are mostly in another core's cache, and this is the loop with work to do meanwhile.
    prefetch_bytes<kStep * sizeof(float)>(x + (step + kStepsAhead) * kStep);
    __builtin_prefetch(activations + (step + kStepsAhead) * stride + sizeof(ActivationStep) - 1);
    std::int8_t* codes = reinterpret_cast<ActivationStep*>(activations + step * stride)->codes;
    U32 sums[2] = {};
    TREADLE_UNROLL
    for (int i = 0; i < kStepVectors; ++i) {
      const U32 rounded = as<U32>(load<F32>(x + step * kStep + i * kLanes) * inverses[step] + kRounder) - kRounderBits;
      store_u8(codes + i * kLanes, rounded);
      sums[i / (kStepVectors / 2)] += rounded;
    }
    halves[0][step] = by_half_of_quad(groups == 1 ? sums[0] + sums[1] : sums[0]);
    halves[1][step] = by_half_of_quad(sums[1]);
  }

  for (int group = 0; group < groups; ++group) {
    const U32 both = reduce_each(halves[group], kAdd);
    const U32 low = as<U32>(as<I32>(both << 16) >> 16);
    const U32 high = as<U32>(as<I32>(both - low) >> 16);
    const auto factor = static_cast<std::uint32_t>(-offset);
    const U32 starts = start_form(offset, kQuads / groups) == StartForm::halves
                           ? (low * factor & 0xFFFF) | high * factor << 16
                           : kSumBias + (low + high) * factor;
    const F32 totals = to_floats(low + high) * scales;
    for (std::int64_t step = 0; step < steps; ++step) {
      auto& written = *reinterpret_cast<ActivationStep*>(activations + step * stride);
      written.scale = scales[step];
      written.starts[group] = starts[step];
      written.totals[group] = totals[step];
    }
  }
}

}  // namespace

void quantize_activations(const float* x, std::int64_t width, std::byte* activations, std::int64_t stride, int offset,
                          int groups) {
  const std::int64_t whole = width / kStep;
  for (std::int64_t step = 0; step < whole; step += kLanes) {
    quantize_steps(x + step * kStep, least(kLanes, whole - step), activations + step * stride, stride, offset, groups);
  }
  if (width % kStep != 0) {
    float padded[kStep] = {};
    __builtin_memcpy(padded, x + whole * kStep, width % kStep * sizeof(float));
    quantize_steps(padded, 1, activations + whole * stride, stride, offset, groups);
  }
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
