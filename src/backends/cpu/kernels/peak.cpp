#include "backends/cpu/isa/peak.h"

#include "backends/cpu/kernels/lanes.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

constexpr std::int64_t kLineBytes = 64;

// Enough independent sums to hide the latency of each, and few enough to stay in registers. The instruction sets with a
// dot product of bytes are those with 32 registers.
#if defined(TREADLE_HAS_BYTE_DOT)
constexpr std::uint32_t kSums = 24;
#else
constexpr std::uint32_t kSums = 12;
#endif

float read(const std::byte* memory, std::int64_t lines, std::int64_t streams) {
  U32 seen{};
  const auto read_line = [&](std::int64_t line) TREADLE_INLINE_LAMBDA {
    U32 whole{};
    TREADLE_UNROLL
    for (std::int64_t at = 0; at < kLineBytes; at += 4 * kLanes) whole ^= load<U32>(memory + line * kLineBytes + at);
    seen ^= whole;
  };
  // An odd length keeps the streams out of each other's cache sets.
  const std::int64_t length = lines < streams ? 0 : (lines / streams - 1) | 1;
  for (std::int64_t index = 0; index < length; ++index) {
    for (std::int64_t stream = 0; stream < streams; ++stream) read_line(stream * length + index);
  }
  for (std::int64_t line = streams * length; line < lines; ++line) read_line(line);
  return reduce(to_floats(seen), kAdd);
}

/// Each step is fed its own last result, so none can be hoisted or shared.
template <class Step>
TREADLE_INLINE float repeat(std::int64_t macs, std::int64_t macs_per_step, Step step) {
  static constexpr float kOne = 1;
  const U32 x = as<U32>(splat(*opaque(&kOne)));
  U32 sums[kSums];
  TREADLE_UNROLL
  for (std::uint32_t i = 0; i < kSums; ++i) sums[i] = x + i;
  for (std::int64_t done = 0; done < macs; done += kSums * macs_per_step) {
    TREADLE_UNROLL
    for (U32& sum : sums) sum = step(sum, x);
  }
  U32 seen{};
  TREADLE_UNROLL
  for (const U32& sum : sums) seen ^= sum;
  return reduce(to_floats(seen), kAdd);
}

float f32(std::int64_t macs) {
  return repeat(macs, kLanes, [](U32 sum, U32 x) TREADLE_INLINE_LAMBDA {
    return as<U32>(multiply_add(as<F32>(sum), as<F32>(x), as<F32>(x)));
  });
}

/// The fewest instructions that give exact sums for such codes.
template <bool kSmallCodes>
float integers(std::int64_t macs) {
  return repeat(macs, 4 * kLanes, [](U32 sum, U32 x) TREADLE_INLINE_LAMBDA {
#if defined(TREADLE_HAS_BYTE_DOT)
    return add_byte_dot(sum, sum, x);
#else
    const I16 pairs = pair_products<false>(sum, x);
    return sum + (kSmallCodes ? as<U32>(pairs) : add_pairs(pairs));
#endif
  });
}

}  // namespace

constinit const PeakKernels kPeakKernels{read, f32, integers<false>, integers<true>};

}  // namespace treadle::cpu_backend::TREADLE_ISA
