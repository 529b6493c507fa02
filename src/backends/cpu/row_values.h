#pragma once

// Rows of any float type as f32, and of any integer type as i64, under one name.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {

inline const float* read_values(const Rows& rows, const std::byte* base, Span span, float* buffer) {
  return rows.read(base, span, buffer);
}

inline void write_values(const Rows& rows, std::byte* base, Span span, const float* values) {
  rows.write(base, span, values);
}

const std::int64_t* read_values(const Rows& rows, const std::byte* base, Span span, std::int64_t* buffer);

/// The values must fit the type.
void write_values(const Rows& rows, std::byte* base, Span span, const std::int64_t* values);

}  // namespace treadle::cpu_backend
