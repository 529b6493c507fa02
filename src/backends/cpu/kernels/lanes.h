#pragma once

// Moving values between lanes, and between floats in memory and vectors.

#include "backends/cpu/kernels/simd.h"
#include "treadle/dtype.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// Lane i of the result is lane Pick::from(i) of `a` followed by `b`.
template <class Pick, class Vector, std::size_t... kLane>
TREADLE_INLINE Vector shuffle(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Pick::from(kLane)...);
}

template <class Pick, class Vector>
TREADLE_INLINE Vector shuffle(Vector a, Vector b) {
  return shuffle<Pick>(a, b, std::make_index_sequence<kLanes>{});
}

/// The even (0) or odd (1) lanes.
template <int kParity>
struct Unzip {
  static constexpr int from(int lane) { return 2 * lane + kParity; }
};

/// The first (0) or second (1) halves of two vectors, lane by lane in turn.
template <int kHalf>
struct Zip {
  static constexpr int from(int lane) { return static_cast<int>(kHalf * kLanes / 2 + lane / 2 + lane % 2 * kLanes); }
};

template <int kDistance>
struct Swap {
  static constexpr int from(int lane) { return lane ^ kDistance; }
};

inline constexpr auto kAdd = [](auto a, auto b) TREADLE_INLINE_LAMBDA { return a + b; };
inline constexpr auto kLarger = [](auto a, auto b) TREADLE_INLINE_LAMBDA { return a > b ? a : b; };

/// Combines all lanes, in a fixed order.
template <int kDistance = kLanes / 2, class Combine>
TREADLE_INLINE float reduce(F32 values, Combine combine) {
  if constexpr (kDistance == 0) {
    return values[0];
  } else {
    return reduce<kDistance / 2>(combine(values, shuffle<Swap<kDistance>>(values, values)), combine);
  }
}

/// Lane i of the result combines all lanes of vectors[i], which are overwritten. Far cheaper than one reduction each.
template <class Vector, class Combine>
TREADLE_INLINE Vector reduce_each(Vector (&vectors)[kLanes], Combine combine) {
  TREADLE_UNROLL
  for (int count = kLanes / 2; count > 0; count /= 2) {
    TREADLE_UNROLL
    for (std::int64_t i = 0; i < count; ++i) {
      vectors[i] = combine(shuffle<Unzip<0>>(vectors[2 * i], vectors[2 * i + 1]),
                           shuffle<Unzip<1>>(vectors[2 * i], vectors[2 * i + 1]));
    }
  }
  return vectors[0];
}

template <std::size_t... kLane>
constexpr I32 lane_numbers(std::index_sequence<kLane...> /*lanes*/) {
  return I32{static_cast<std::int32_t>(kLane)...};
}

/// `values` in the first `count` lanes, and `otherwise` in the rest.
TREADLE_INLINE F32 keep_first(std::int64_t count, F32 values, float otherwise) {
  return lane_numbers(std::make_index_sequence<kLanes>{}) < static_cast<std::int32_t>(count) ? values
                                                                                             : splat(otherwise);
}

/// The first `count` floats, if those are fewer than a vector's, and then zeros.
TREADLE_INLINE F32 load_some(const float* source, std::int64_t count) {
  if (count >= kLanes) return load<F32>(source);
  F32 values{};
  if (count > 0) __builtin_memcpy(&values, source, count * sizeof(float));
  return values;
}

TREADLE_INLINE void store_some(float* destination, F32 values, std::int64_t count) {
  if (count >= kLanes) {
    store(destination, values);
  } else if (count > 0) {
    const F32 spilled = values;
    __builtin_memcpy(destination, &spilled, count * sizeof(float));
  }
}

template <DType kType>
inline constexpr std::int64_t kFloatBytes = kType == DType::f32 ? 4 : 2;

template <DType kType>
TREADLE_INLINE F32 load_floats(const void* source) {
  if constexpr (kType == DType::f32) {
    return load<F32>(source);
  } else if constexpr (kType == DType::f16) {
    return load_f16(source);
  } else {
    return as<F32>(load_u16(source) << 16);
  }
}

/// Calls `action` with `count`, which lies in [1, kMost], as a constant.
template <int kMost, class Action>
TREADLE_INLINE void with_constant(std::int64_t count, Action action) {
  if (count == kMost || kMost == 1) {
    action.template operator()<kMost>();
  } else if constexpr (kMost > 1) {
    with_constant<kMost - 1>(count, action);
  }
}

}  // namespace treadle::cpu_backend::TREADLE_ISA
