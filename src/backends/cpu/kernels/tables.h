#pragma once

#include "backends/cpu/isa.h"

namespace treadle::cpu_backend::TREADLE_ISA {

extern const Isa kIsa;
extern const RowKernels kRowKernels;

const ProductKernels& float_product(DType weight);
const ProductKernels& quantized_product(DType weight);
const AttentionKernels& attention_kernels(DType cache);

}  // namespace treadle::cpu_backend::TREADLE_ISA
