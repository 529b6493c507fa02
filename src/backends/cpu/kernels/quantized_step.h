#pragma once

// The form that every quantised format is unpacked to, and the arithmetic on it.
//
// A step of 32 weights is one or two groups, and a weight is scale * (code - offset) + min, where the scale and min
// belong to its group and the offset to its format. Activations are bytes with one scale for each step. A group's
// products are summed exactly, as integers; the sum is then scaled and added to the output by the same two or three
// float operations in every kernel.

#include "backends/cpu/kernels/dots.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// A vector of codes holds four neighbouring weights of each row.
inline constexpr int kQuads = kStep / 4;

struct ActivationStep {
  std::int8_t codes[kStep];
  float scale;
  /// For each group: kSumBias less the weights' offset times the sum of the codes, which its integer sum starts from,
  /// in the form that start_form() gives.
  std::uint32_t starts[2];
  /// For each group: the sum of the activations, as rounded.
  float totals[2];
};

/// A factor on integer sums.
class SumScale {
 public:
  SumScale() = default;
  TREADLE_INLINE SumScale(F32 scale) : parts_{scale} {  // NOLINT(*-explicit-constructor)
    if constexpr (kSumBias != 0) parts_[1] = scale * -kRounder;
  }

  /// total + this * factor * sum
  TREADLE_INLINE F32 add_scaled(U32 sum, F32 factor, F32 total) const {
    if constexpr (kSumBias == 0) {
      // The scales are multiplied first, so that only two operations wait for the sum.
      return multiply_add(to_floats(sum), parts_[0] * factor, total);
    } else {
      // A sum that started from the rounder's bits already is the float kRounder + sum, which saves converting it.
      // No format's scale has more than 20 significant bits, so the second part is exact and only the result is
      // rounded.
      return multiply_add(multiply_add(as<F32>(sum), parts_[0], parts_[1]), factor, total);
    }
  }

 private:
  F32 parts_[kSumBias != 0 ? 2 : 1];
};

template <bool kHasMin>
struct Group {
  SumScale scale;
};

template <>
struct Group<true> {
  SumScale scale;
  F32 min;
};

template <int kGroupCount, bool kMins, DotPlan kPlan>
struct QuantizedTile {
  static constexpr int kTokens = kByteWeightTile.tokens;
  static constexpr int kPanels = kByteWeightTile.panels;
  static constexpr int kGroups = kGroupCount;
  static constexpr bool kHasMins = kMins;
  static constexpr bool kIsSigned = kPlan.is_signed;

  using Activations = ActivationStep;

  struct Weights {
    U32 codes[kQuads];
    Group<kHasMins> groups[kGroups];
  };

  template <int kSome, int kSomePanels>
  TREADLE_INLINE static void add_step(Sums<kSome, kSomePanels>& sums, const Weights* weights,
                                      const Activations* activations) {
    constexpr int kGroupQuads = kQuads / kGroups;
    TREADLE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      const std::int64_t first = std::int64_t{group} * kGroupQuads;
      U32 dots[kSome][kSomePanels];
      byte_dots<kPlan, kGroupQuads>(
          dots, [&](int token) TREADLE_INLINE_LAMBDA { return splat(activations[token].starts[group]); },
          [&](int panel, int quad) TREADLE_INLINE_LAMBDA { return weights[panel].codes[first + quad]; },
          [&](int token, int quad) TREADLE_INLINE_LAMBDA {
            return splat(load<std::uint32_t>(activations[token].codes + 4 * (first + quad)));
          });
      sums.for_each([&](int token, int panel, F32& sum) TREADLE_INLINE_LAMBDA {
        const Group<kHasMins>& own = weights[panel].groups[group];
        if constexpr (kHasMins) sum = multiply_add(own.min, splat(activations[token].totals[group]), sum);
        sum = own.scale.add_scaled(dots[token][panel], splat(activations[token].scale), sum);
      });
    }
  }
};

/// ProductKernels::prepare for weights with this offset and this many groups in a step.
void quantize_activations(const float* x, std::int64_t width, std::byte* activations, std::int64_t stride, int offset,
                          int groups);

}  // namespace treadle::cpu_backend::TREADLE_ISA
