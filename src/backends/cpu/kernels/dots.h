#pragma once

// byte_dots() gives a tile its exact integer sums. In each lane, with four bytes to a quad,
//
//     dots[token][panel] = start(token) + the sum over quads of codes(panel, quad) . activations(token, quad)
//
// Formats of the same kDotClass share that code.

#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {

#if defined(TREADLE_HAS_BYTE_DOT)

template <int kMaxCode>
inline constexpr int kDotClass = kSignedCodes;

template <int kClass, int kCount, int kTokens, int kPanels, class Start, class Codes, class Activations>
TREADLE_INLINE void byte_dots(U32 (&dots)[kTokens][kPanels], Start start, Codes codes, Activations activations) {
  TREADLE_UNROLL
  for (int quad = 0; quad < kCount; ++quad) {
    for_each_in_tile<kTokens, kPanels>([&](int token, int panel) TREADLE_INLINE_LAMBDA {
      dots[token][panel] =
          add_byte_dot(quad == 0 ? start(token) : dots[token][panel], codes(panel, quad), activations(token, quad));
    });
  }
}

#else

template <int kMaxCode>
inline constexpr int kDotClass = kMaxCode <= 16    ? 16
                                 : kMaxCode <= 32  ? 32
                                 : kMaxCode <= 64  ? 64
                                 : kMaxCode <= 127 ? 127
                                                   : kSignedCodes;

/// Adds in 16 bits for as long as that cannot overflow, and only then widens.
template <int kClass, int kCount, int kTokens, int kPanels, class Start, class Codes, class Activations>
TREADLE_INLINE void byte_dots(U32 (&dots)[kTokens][kPanels], Start start, Codes codes, Activations activations) {
  constexpr bool kSigned = kClass == kSignedCodes;
  constexpr int kDepth = 32767 / (2 * 127 * (kSigned ? 128 : kClass));
  I16 narrow[kTokens][kPanels] = {};
  TREADLE_UNROLL
  for (int quad = 0; quad < kCount; ++quad) {
    U32 held[kPanels];
    TREADLE_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) held[panel] = pinned(codes(panel, quad));
    for_each_in_tile<kTokens, kPanels>([&](int token, int panel) TREADLE_INLINE_LAMBDA {
      I16 sum = pair_products<kSigned>(held[panel], activations(token, quad));
      if (quad % kDepth != 0) sum += narrow[token][panel];
      if ((quad + 1) % kDepth != 0 && quad + 1 < kCount) {
        narrow[token][panel] = pinned(sum);
      } else {
        dots[token][panel] = pinned(add_pairs(sum) + (quad < kDepth ? start(token) : dots[token][panel]));
      }
    });
  }
}

#endif

}  // namespace treadle::cpu_backend::TREADLE_ISA
