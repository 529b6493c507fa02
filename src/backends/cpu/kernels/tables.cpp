#include "backends/cpu/kernels/tables.h"

#define TREADLE_QUOTE(name) #name
#define TREADLE_NAME_OF(isa) TREADLE_QUOTE(isa)

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

const ProductKernels& product(DType weight) {
  const bool is_float = weight == DType::f32 || weight == DType::f16 || weight == DType::bf16;
  return is_float ? float_product(weight) : quantized_product(weight);
}

}  // namespace

constinit const Isa kIsa{
    .name = TREADLE_NAME_OF(TREADLE_ISA),
    .rows = &kRowKernels,
    .attention = &kAttentionKernels,
    .elementwise = &kElementwiseKernels,
    .image = &kImageKernels,
    .matmul = &kMatmulKernels,
    .move = &kMoveKernels,
    .norm = &kNormKernels,
    .paged_attention = paged_attention_kernels,
    .peak = &kPeakKernels,
    .position = &kPositionKernels,
    .product = product,
    .recurrent = &kRecurrentKernels,
    .reduce = &kReduceKernels,
    .training = &kTrainingKernels,
};

}  // namespace treadle::cpu_backend::TREADLE_ISA
