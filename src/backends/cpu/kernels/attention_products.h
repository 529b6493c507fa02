#pragma once

// The products among AttentionKernels.

#include "backends/cpu/isa/attention.h"
#include "backends/cpu/kernels/tile.h"

namespace treadle::cpu_backend::TREADLE_ISA::tiled {

inline constexpr std::int64_t kPanel = kTileRows;

void multiply(const AttentionProduct& product);
void multiply_nonzero(const AttentionProduct& product);
void dot_rows(AttentionTile a, std::int64_t a_rows, AttentionTile b, std::int64_t b_rows, std::int64_t width,
              AttentionTile out);
void add_scaled(const float* x, float factor, float* out, std::int64_t count);
float dot(const float* a, const float* b, std::int64_t count);
void add_dots(const PickedRows& rows, const float* x, float* out);
void spread_dots(const PickedRows& rows, const float* x, const float* gradients, float* of_x, float* of_table);

}  // namespace treadle::cpu_backend::TREADLE_ISA::tiled
