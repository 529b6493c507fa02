#pragma once

// The boundary between the CPU back end's drivers, which are baseline code, and its inner loops, which are compiled
// once for each instruction set. Only plain data and function pointers cross it. Each family of loops is described in
// isa/, so that a change to one rebuilds no other.

#include <cstddef>
#include <cstdint>

#include "treadle/dtype.h"

namespace treadle::cpu_backend {

/// Loops over contiguous floats that every driver needs. `out` may be an input.
struct RowKernels {
  /// From and to f16 or bf16.
  void (*widen)(DType dtype, const std::byte* source, float* out, std::int64_t count);
  void (*narrow)(DType dtype, const float* source, std::byte* out, std::int64_t count);
  void (*scale)(const float* x, float factor, float* out, std::int64_t count);
};

struct AttentionKernels;
struct ElementwiseKernels;
struct ImageKernels;
struct MatmulKernels;
struct MoveKernels;
struct NormKernels;
struct PagedAttentionKernels;
struct PeakKernels;
struct PositionKernels;
struct ProductKernels;
struct RecurrentKernels;
struct ReduceKernels;
struct TrainingKernels;

struct Isa {
  const char* name;
  const RowKernels* rows;
  const AttentionKernels* attention;
  const ElementwiseKernels* elementwise;
  const ImageKernels* image;
  const MatmulKernels* matmul;
  const MoveKernels* move;
  const NormKernels* norm;
  /// For the types of a cache.
  const PagedAttentionKernels& (*paged_attention)(DType cache);
  const PeakKernels* peak;
  const PositionKernels* position;
  /// For any type of weight but i32 and i64.
  const ProductKernels& (*product)(DType weight);
  const RecurrentKernels* recurrent;
  const ReduceKernels* reduce;
  const TrainingKernels* training;
};

}  // namespace treadle::cpu_backend
