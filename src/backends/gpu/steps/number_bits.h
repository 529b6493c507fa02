#pragma once

#include <cstdint>
#include <cstring>

#include "ops/elementwise_rules.h"

namespace treadle::gpu {

/// A number as an element of `dtype`, in the form that a kernel's store_bits() takes.
inline std::uint64_t number_bits(DType dtype, double number) {
  const std::vector<std::byte> element = ops::stored_number(dtype, number);
  std::uint64_t bits = 0;
  std::memcpy(&bits, element.data(), element.size());
  return bits;
}

}  // namespace treadle::gpu
