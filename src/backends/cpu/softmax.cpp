#include "ops/softmax.h"

#include "backends/cpu/isa/norm.h"
#include "backends/cpu/row_map.h"

namespace treadle::cpu_backend {

std::unique_ptr<Kernel> prepare_softmax(const Context& context, const NodeSpec& spec) {
  const bool logarithm = spec.op.as<ops::Softmax>()->logarithm;
  const NormKernels* kernels = context.isa->norm;
  return map_rows<1>(context, spec, [=](const Launch& /*launch*/, auto in, float* out, std::int64_t width) {
    logarithm ? kernels->log_softmax(in[0], out, width) : kernels->softmax(in[0], 1, out, width);
  });
}

std::unique_ptr<Kernel> prepare_softmax_backward(const Context& context, const NodeSpec& spec) {
  const bool logarithm = spec.op.as<ops::SoftmaxBackward>()->logarithm;
  const NormKernels* kernels = context.isa->norm;
  return map_rows<2>(context, spec, [=](const Launch& /*launch*/, auto in, float* out, std::int64_t width) {
    kernels->softmax_backward(logarithm, in[0], in[1], out, width);
  });
}

}  // namespace treadle::cpu_backend
