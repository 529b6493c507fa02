#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "formats/half.h"

// The types that store each element alone, as blocks of one.

namespace treadle {

struct ElementF32 {
  static constexpr std::size_t kSize = 1;
  float value;
};

struct ElementF16 {
  static constexpr std::size_t kSize = 1;
  std::uint16_t bits;
};

struct ElementBF16 {
  static constexpr std::size_t kSize = 1;
  std::uint16_t bits;
};

template <std::signed_integral Integer>
struct IntegerElement {
  static constexpr std::size_t kSize = 1;
  Integer value;
};

inline void decode_block(ElementF32 element, float* value) { *value = element.value; }
inline void decode_block(ElementF16 element, float* value) { *value = f16_to_f32(element.bits); }
inline void decode_block(ElementBF16 element, float* value) { *value = bf16_to_f32(element.bits); }

template <class Integer>
void decode_block(IntegerElement<Integer> element, float* value) {
  *value = static_cast<float>(element.value);
}

inline void encode_block(const float* value, ElementF32& element) { element.value = *value; }
inline void encode_block(const float* value, ElementF16& element) { element.bits = f32_to_f16(*value); }
inline void encode_block(const float* value, ElementBF16& element) { element.bits = f32_to_bf16(*value); }

template <class Integer>
void encode_block(const float* value, IntegerElement<Integer>& element) {
  using Limits = std::numeric_limits<Integer>;
  constexpr float bound = -static_cast<float>(Limits::min());  // Unlike the maximum, exact as a float.
  if (std::isnan(*value)) {
    element.value = 0;
  } else if (std::abs(*value) >= bound) {
    element.value = *value > 0 ? Limits::max() : Limits::min();
  } else {
    element.value = static_cast<Integer>(*value);
  }
}

}  // namespace treadle
