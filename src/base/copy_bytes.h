#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace treadle {

/// In libstdc++ 12, std::ranges::copy takes a constant source one byte at a time.
inline void copy_bytes(std::span<const std::byte> bytes, void* destination) {
  std::copy_n(bytes.data(), bytes.size(), static_cast<std::byte*>(destination));
}

}  // namespace treadle
