#pragma once

#include "backends/cpu/isa.h"

namespace treadle::cpu_backend::TREADLE_ISA {

extern const Isa kIsa;

extern const RowKernels kRowKernels;
extern const AttentionKernels kAttentionKernels;
extern const ElementwiseKernels kElementwiseKernels;
extern const ImageKernels kImageKernels;
extern const MatmulKernels kMatmulKernels;
extern const MoveKernels kMoveKernels;
extern const NormKernels kNormKernels;
extern const PeakKernels kPeakKernels;
extern const PositionKernels kPositionKernels;
extern const RecurrentKernels kRecurrentKernels;
extern const ReduceKernels kReduceKernels;
extern const TrainingKernels kTrainingKernels;

const ProductKernels& float_product(DType weight);
const ProductKernels& quantized_product(DType weight);
const PagedAttentionKernels& paged_attention_kernels(DType cache);

}  // namespace treadle::cpu_backend::TREADLE_ISA
