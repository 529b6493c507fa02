#include "backends/cpu/norm.h"

#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/isa/norm.h"
#include "backends/cpu/row_map.h"

namespace treadle::cpu_backend {

void normalize(const Isa& isa, const ops::AffineNorm& op, const Launch& launch, const float* x, float* out,
               std::int64_t width) {
  const ElementwiseKernels& kernels = *isa.elementwise;
  isa.norm->normalize(op.norm.kind, op.norm.epsilon, x, out, width);
  if (const float* gain = floats_of(launch, op.gain)) kernels.combine(ops::Arithmetic::multiply, out, gain, out, width);
  if (const float* shift = floats_of(launch, op.shift)) kernels.combine(ops::Arithmetic::add, out, shift, out, width);
}

std::unique_ptr<Kernel> prepare_norm(const Context& context, const NodeSpec& spec) {
  const auto* plain = spec.op.as<ops::Norm>();
  const ops::AffineNorm op = plain != nullptr ? ops::AffineNorm{*plain} : *spec.op.as<ops::AffineNorm>();
  return map_rows<1>(context, spec,
                     [op, isa = context.isa](const Launch& launch, auto in, float* out, std::int64_t width) {
                       normalize(*isa, op, launch, in[0], out, width);
                     });
}

std::unique_ptr<Kernel> prepare_norm_backward(const Context& context, const NodeSpec& spec) {
  const ops::Norm norm = spec.op.as<ops::NormBackward>()->norm;
  const NormKernels* kernels = context.isa->norm;
  return map_rows<2>(context, spec, [=](const Launch& /*launch*/, auto in, float* out, std::int64_t width) {
    kernels->normalize_backward(norm.kind, norm.epsilon, in[0], in[1], out, width);
  });
}

}  // namespace treadle::cpu_backend
