#pragma once

// The tile for signed codes, where the product of bytes takes one factor unsigned.
//
// A negative weight hands its sign to the activation by flipping its bits: |w| * ~x = w * x - |w|. Unlike negating,
// that can run on any of the core's vector ports, and what it takes off the sum is known once the weights are.

#include "backends/cpu/kernels/quantized_step.h"

namespace treadle::cpu_backend::TREADLE_ISA {

#if defined(TREADLE_HAS_BYTE_DOT)

template <class Step>
using TileFor = Step;

#else

template <class Step>
struct SignedTile {
  static_assert(Step::kGroups == 1 && !Step::kHasMins);
  static constexpr int kTokens = Step::kTokens;
  static constexpr int kPanels = Step::kPanels;

  using Activations = ActivationStep;

  struct Weights {
    U32 magnitudes[kQuads];
    /// All ones in each byte whose weight is negative.
    U32 flips[kQuads];
    U32 start{};
    SumScale scale;

    TREADLE_INLINE explicit Weights(const typename Step::Weights& step) : scale(step.groups[0].scale) {
      I16 taken_off{};
      TREADLE_UNROLL
      for (int quad = 0; quad < kQuads; ++quad) {
        const U8 negative = as<U8>(as<U8>(step.codes[quad]) > 127);
        flips[quad] = as<U32>(negative);
        magnitudes[quad] = as<U32>((as<U8>(step.codes[quad]) ^ negative) - negative);
        taken_off -= pair_products<false>(magnitudes[quad], flips[quad]);
      }
      start = add_pairs(taken_off);
    }
  };

  template <int kSome, int kSomePanels>
  TREADLE_INLINE static void add_step(Sums<kSome, kSomePanels>& sums, const Weights* weights,
                                      const Activations* activations) {
    U32 dots[kSome][kSomePanels];
    TREADLE_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      U32 magnitudes[kSomePanels];
      U32 flips[kSomePanels];
      TREADLE_UNROLL
      for (int panel = 0; panel < kSomePanels; ++panel) {
        magnitudes[panel] = pinned(weights[panel].magnitudes[quad]);
        flips[panel] = pinned(weights[panel].flips[quad]);
      }
      for_each_in_tile<kSome, kSomePanels>([&](int token, int panel) TREADLE_INLINE_LAMBDA {
        const U32 x = splat(load<std::uint32_t>(activations[token].codes + 4 * quad));
        const U32 products = add_pairs(pair_products<false>(magnitudes[panel], x ^ flips[panel]));
        dots[token][panel] = pinned(products + (quad == 0 ? weights[panel].start : dots[token][panel]));
      });
    }
    sums.for_each([&](int token, int panel, F32& sum) TREADLE_INLINE_LAMBDA {
      sum = weights[panel].scale.add_scaled(dots[token][panel], splat(activations[token].scale), sum);
    });
  }
};

/// The tile for many tokens, which pay back the longer unpacking. It gives the sums that `Step` does.
template <class Step>
using TileFor = std::conditional_t<kTuned && Step::kIsSigned, SignedTile<Step>, Step>;

#endif

}  // namespace treadle::cpu_backend::TREADLE_ISA
