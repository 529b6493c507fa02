#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/elementwise_kinds.h"
#include "treadle/ops/elementwise.h"

namespace treadle::cpu_backend {

/// Loops over contiguous elements. An element's result does not depend on its place, and `out` may be an input.
struct ElementwiseKernels {
  void (*combine)(ops::Arithmetic arithmetic, const float* a, const float* b, float* out, std::int64_t count);
  /// Times `up`, unless that is null.
  void (*activate)(Activation activation, const float* x, const float* up, float* out, std::int64_t count);
  void (*activate_backward)(Activation activation, const float* x, const float* gradient, float* out,
                            std::int64_t count);
  void (*soft_cap)(bool divides, float inner, float outer, const float* x, float* out, std::int64_t count);

  void (*unary)(ops::UnaryFunction function, const float* x, float* out, std::int64_t count);
  void (*unary_backward)(ops::UnaryFunction function, const float* x, const float* gradient, float* out,
                         std::int64_t count);
  /// Elements `first` and on of a draw. `first` is a multiple of 16.
  void (*random)(ops::Distribution distribution, std::uint64_t seed, std::int64_t first, float* out,
                 std::int64_t count);

  /// All but division.
  void (*combine_integers)(ops::Arithmetic arithmetic, DType dtype, const std::byte* a, const std::byte* b,
                           std::byte* out, std::int64_t count);
  /// Of f32 or integers.
  void (*compare)(ops::Comparison comparison, DType dtype, const std::byte* a, const std::byte* b, std::byte* mask,
                  std::int64_t count);
  /// These two take elements of 1, 2, 4 or 8 bytes.
  void (*where)(std::int64_t element_bytes, const std::byte* mask, const std::byte* a, const std::byte* b,
                std::byte* out, std::int64_t count);
  void (*repeat)(std::int64_t element_bytes, const std::byte* element, std::byte* out, std::int64_t count);
};

}  // namespace treadle::cpu_backend
