#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace treadle {

/// a * b, or nothing if it overflows.
inline std::optional<std::int64_t> checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
}

/// a + b, or nothing if it overflows.
inline std::optional<std::int64_t> checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::nullopt : std::optional(sum);
}

constexpr std::int64_t ceil_divide(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t unit) { return ceil_divide(value, unit) * unit; }

/// Such as "269.1 MB", in powers of 1000.
std::string format_bytes(std::int64_t bytes);

}  // namespace treadle
