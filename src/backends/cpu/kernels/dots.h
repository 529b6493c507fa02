#pragma once

// byte_dots() gives a tile its exact integer sums. In each lane, with four bytes to a quad,
//
//     dots[token][panel] = start(token) + the sum over quads of codes(panel, quad) . activations(token, quad)
//
// Formats with the same DotPlan share that code.

#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// The form of what a sum starts from: nothing, two 16-bit numbers, one for each half of a quad, or one of 32 bits.
enum class StartForm : std::uint8_t { none, halves, whole };

struct DotPlan {
  StartForm start = StartForm::whole;
  bool is_signed = false;
  /// The quads that are added in 16 bits before they are widened.
  int depth = 1;
};

#if defined(TREADLE_HAS_BYTE_DOT)

constexpr StartForm start_form(int offset, int /*quads*/) { return offset == 0 ? StartForm::none : StartForm::whole; }
constexpr DotPlan plan_dots(int /*max_code*/, int offset, int quads) { return {start_form(offset, quads)}; }

template <DotPlan kPlan, int kCount, int kTokens, int kPanels, class Start, class Codes, class Activations>
TREADLE_INLINE void byte_dots(U32 (&dots)[kTokens][kPanels], Start start, Codes codes, Activations activations) {
  TREADLE_UNROLL
  for (int quad = 0; quad < kCount; ++quad) {
    for_each_in_tile<kTokens, kPanels>([&](int token, int panel) TREADLE_INLINE_LAMBDA {
      if (quad == 0) dots[token][panel] = kPlan.start == StartForm::none ? splat(kSumBias) : start(token);
      dots[token][panel] = add_byte_dot(dots[token][panel], codes(panel, quad), activations(token, quad));
    });
  }
}

#else

/// The quads whose products with weights of this magnitude cannot overflow 16 bits.
constexpr int narrow_depth(int magnitude) { return 32767 / (2 * 127 * magnitude); }

/// A 16-bit sum that starts from the correction for the offset may wrap on its way, but ends as that of weights half as
/// large as the codes. So it holds twice as many.
constexpr StartForm start_form(int offset, int quads) {
  if (offset == 0) return StartForm::none;
  return narrow_depth(offset) >= quads ? StartForm::halves : StartForm::whole;
}

/// For sums of `quads` quads, of codes up to `max_code` that stand for code - offset.
constexpr DotPlan plan_dots(int max_code, int offset, int quads) {
  const StartForm start = start_form(offset, quads);
  const bool is_signed = max_code == kSignedCodes;
  const int depth = narrow_depth(is_signed ? 128 : start == StartForm::halves ? offset : max_code);
  return {start, is_signed, depth < quads ? depth : quads};
}

/// Adds in 16 bits for as long as that cannot overflow, and only then widens.
template <DotPlan kPlan, int kCount, int kTokens, int kPanels, class Start, class Codes, class Activations>
TREADLE_INLINE void byte_dots(U32 (&dots)[kTokens][kPanels], Start start, Codes codes, Activations activations) {
  constexpr int kDepth = kPlan.depth;
  U16 narrow[kTokens][kPanels] = {};
  TREADLE_UNROLL
  for (int quad = 0; quad < kCount; ++quad) {
    U32 held[kPanels];
    TREADLE_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) held[panel] = pinned(codes(panel, quad));
    for_each_in_tile<kTokens, kPanels>([&](int token, int panel) TREADLE_INLINE_LAMBDA {
      U16 sum = as<U16>(pair_products<kPlan.is_signed>(held[panel], activations(token, quad)));
      if (quad == 0 && kPlan.start == StartForm::halves) sum += as<U16>(start(token));
      if (quad % kDepth != 0) sum += narrow[token][panel];
      if ((quad + 1) % kDepth != 0 && quad + 1 < kCount) {
        narrow[token][panel] = pinned(sum);
      } else {
        const U32 first = kPlan.start == StartForm::whole ? start(token) : U32{};
        dots[token][panel] = pinned(add_pairs(as<I16>(sum)) + (quad < kDepth ? first : dots[token][panel]));
      }
    });
  }
}

#endif

}  // namespace treadle::cpu_backend::TREADLE_ISA
