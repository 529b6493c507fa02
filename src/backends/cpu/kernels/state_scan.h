#pragma once

#include "backends/cpu/isa/recurrent.h"
#include "backends/cpu/kernels/simd.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// As many as leave a row's worth of values, recalled values and outputs in 16 registers.
inline constexpr int kStripVectors = 4;
inline constexpr std::int64_t kStripColumns = kStripVectors * kLanes;

void scan_strip(const ScanHead& head, const ScanCall& call);
void scan_head_back(const ScanHead& head, const ScanBackCall& call);

}  // namespace treadle::cpu_backend::TREADLE_ISA
