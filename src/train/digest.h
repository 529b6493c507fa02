#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace treadle::train {

/// A quick 64-bit hash that is the same in every build. It notices accidents, not forgeries.
class Digest {
 public:
  Digest& add(std::uint64_t word) {
    state_ = std::rotl((state_ ^ word) * kOddMultiplier, 29) + 1;
    return *this;
  }

  Digest& add(std::span<const std::byte> bytes) {
    add(bytes.size());
    std::uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      add(word);
    }
    for (const std::byte byte : bytes) add(std::to_integer<std::uint64_t>(byte));
    return *this;
  }

  std::uint64_t value() const { return state_; }

 private:
  /// 2^64 over the golden ratio.
  static constexpr std::uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;

  std::uint64_t state_ = 0;
};

}  // namespace treadle::train
