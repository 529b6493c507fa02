#pragma once

#include <cstdint>

namespace treadle::cpu_backend {

/// The one of four loops that suits elements of 1, 2, 4 or 8 bytes. Such loops take all that they need by value: what a
/// lambda captures would be read again after each store of bytes.
template <class Loop>
Loop* for_element_bytes(std::int64_t bytes, Loop* one, Loop* two, Loop* four, Loop* eight) {
  if (bytes <= 2) return bytes == 1 ? one : two;
  return bytes == 4 ? four : eight;
}

}  // namespace treadle::cpu_backend
