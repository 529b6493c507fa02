// See ops::Random for the formulas.

#include "backends/cpu/kernels/elementary.h"
#include "backends/cpu/kernels/elementwise.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

/// The top 24 bits of each of the generator's two words, over 2^24.
struct Fractions {
  F32 u;
  F32 v;
};

/// Threefry-2x32-20 of a vector of consecutive counters, which have the same high word.
TREADLE_INLINE Fractions draw(std::uint64_t seed, std::uint64_t first) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const auto low = static_cast<std::uint32_t>(seed);
  const auto high = static_cast<std::uint32_t>(seed >> 32);
  const std::uint32_t keys[3] = {low, high, low ^ high ^ 0x1BD11BDA};
  U32 a = as<U32>(lane_numbers(std::make_index_sequence<kLanes>{})) + (static_cast<std::uint32_t>(first) + low);
  U32 b = splat(static_cast<std::uint32_t>(first >> 32) + high);
  TREADLE_UNROLL
  for (std::uint32_t group = 1; group <= 5; ++group) {
    TREADLE_UNROLL
    for (const int rotation : kRotations[(group - 1) % 2]) {
      a += b;
      b = (b << rotation | b >> (32 - rotation)) ^ a;
    }
    a += keys[group % 3];
    b += keys[(group + 1) % 3] + group;
  }
  return {to_floats(a >> 8) * 0x1p-24F, to_floats(b >> 8) * 0x1p-24F};
}

}  // namespace

void elementwise::random(ops::Distribution distribution, std::uint64_t seed, std::int64_t first, float* out,
                         std::int64_t count) {
  const bool normal = distribution == ops::Distribution::normal;
  const std::uint64_t start = static_cast<std::uint64_t>(first) + (normal ? std::uint64_t{1} << 63 : 0);
  for (std::int64_t at = 0; at < count; at += kLanes) {
    const Fractions drawn = draw(seed, start + at);
    F32 value = drawn.u;
    if (normal) value = sqrt(log(1.0F - drawn.u) * -2.0F) * sin(((drawn.v - 0.5F) + 0x1p-25F) * 3.14159265F);
    store_some(out + at, value, count - at);
  }
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
