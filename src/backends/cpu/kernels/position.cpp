#include "backends/cpu/isa/position.h"

#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

/// In floats. A head is read out of order, and too short for the hardware to learn its pattern.
constexpr std::int64_t kAhead = 512;

TREADLE_INLINE void rotate_head(const Turn& turn, const float* x, float* out) {
  for_each_vector(turn.pairs, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    prefetch_bytes<2 * sizeof(F32)>(x + kAhead + 2 * at);
    prefetch_bytes<2 * sizeof(F32)>(out + kAhead + 2 * at);
    const F32 cosine = load_some(turn.cosines + at, some);
    const F32 sine = load_some(turn.sines + at, some) * turn.direction;
    if (turn.pairing == RopePairing::half) {
      const F32 first = load_some(x + at, some);
      const F32 second = load_some(x + turn.pairs + at, some);
      store_some(out + at, first * cosine - second * sine, some);
      store_some(out + turn.pairs + at, first * sine + second * cosine, some);
      return;
    }
    const F32 low = load_some(x + 2 * at, 2 * some);
    const F32 high = load_some(x + 2 * at + kLanes, 2 * some - kLanes);
    const F32 first = shuffle<Unzip<0>>(low, high);
    const F32 second = shuffle<Unzip<1>>(low, high);
    const F32 new_first = first * cosine - second * sine;
    const F32 new_second = first * sine + second * cosine;
    store_some(out + 2 * at, shuffle<Zip<0>>(new_first, new_second), 2 * some);
    store_some(out + 2 * at + kLanes, shuffle<Zip<1>>(new_first, new_second), 2 * some - kLanes);
  });
}

void rotate(const Turn& given, const float* x, float* out, std::int64_t heads) {
  const Turn turn = given;  // No store can change a copy, so it stays in registers.
  for (std::int64_t head = 0; head < heads; ++head) {
    rotate_head(turn, x + head * 2 * turn.pairs, out + head * 2 * turn.pairs);
  }
}

}  // namespace

constinit const PositionKernels kPositionKernels{rotate};

}  // namespace treadle::cpu_backend::TREADLE_ISA
