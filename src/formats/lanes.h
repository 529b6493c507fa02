#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// Four floats in the compiler's own vector type, which is SSE2 or NEON at baseline. The encoders sum through it because
// a compiler may not reorder a scalar sum, and because the order, and so the result, is then the same everywhere.

namespace treadle::lanes {

inline constexpr std::size_t kCount = 4;
using Floats = float __attribute__((vector_size(kCount * sizeof(float))));
using Integers = std::int32_t __attribute__((vector_size(sizeof(Floats))));

inline Floats load(const float* values) {
  Floats loaded;
  std::memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

inline void store(Floats x, float* values) { std::memcpy(values, &x, sizeof x); }
inline void store(Integers x, std::int32_t* values) { std::memcpy(values, &x, sizeof x); }
inline Integers truncate(Floats x) { return __builtin_convertvector(x, Integers); }
inline Floats splat(float value) { return Floats{value, value, value, value}; }

/// Both give `b` where either is NaN.
inline Floats min(Floats a, Floats b) { return a < b ? a : b; }
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }

/// NaN goes to `low`.
inline Floats clamp(Floats x, Floats low, Floats high) { return min(max(x, low), high); }

/// To the nearest integer, for magnitudes below 2^22: the sum has no bits left for a fraction.
inline Floats round(Floats x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

/// Combines the four lanes of `x` into one.
template <class Combine>
float reduce(Floats x, Combine combine) {
  const Floats pairs = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
  return combine(pairs, __builtin_shufflevector(pairs, pairs, 1, 0, 3, 2))[0];
}

inline float sum(Floats x) {
  return reduce(x, [](Floats a, Floats b) { return a + b; });
}

}  // namespace treadle::lanes
