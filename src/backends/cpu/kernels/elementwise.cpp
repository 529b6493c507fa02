#include "backends/cpu/isa/elementwise.h"

#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

void combine(ops::Arithmetic arithmetic, const float* a, const float* b, float* out, std::int64_t count) {
  switch (arithmetic) {
    case ops::Arithmetic::add:
      map(out, count, [](F32 x, F32 y) { return x + y; }, a, b);
      break;
    case ops::Arithmetic::subtract:
      map(out, count, [](F32 x, F32 y) { return x - y; }, a, b);
      break;
    case ops::Arithmetic::multiply:
      map(out, count, [](F32 x, F32 y) { return x * y; }, a, b);
      break;
    case ops::Arithmetic::divide:
      map(out, count, [](F32 x, F32 y) { return x / y; }, a, b);
      break;
  }
}

template <F32 (*kFunction)(F32)>
void activate_with(const float* x, const float* up, float* out, std::int64_t count) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const F32 activated = kFunction(load_some(x + at, some));
    store_some(out + at, up != nullptr ? activated * load_some(up + at, some) : activated, some);
  });
}

void activate(Activation activation, const float* x, const float* up, float* out, std::int64_t count) {
  switch (activation) {
    case Activation::relu:
      activate_with<relu>(x, up, out, count);
      break;
    case Activation::silu:
      activate_with<silu>(x, up, out, count);
      break;
    case Activation::gelu:
      activate_with<gelu>(x, up, out, count);
      break;
    case Activation::gelu_tanh:
      activate_with<gelu_tanh>(x, up, out, count);
      break;
  }
}

}  // namespace

constinit const ElementwiseKernels kElementwiseKernels{combine, activate};

}  // namespace treadle::cpu_backend::TREADLE_ISA
