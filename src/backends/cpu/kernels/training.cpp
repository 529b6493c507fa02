#include "backends/cpu/isa/training.h"

#include "backends/cpu/kernels/loops.h"
#include "backends/cpu/kernels/tables.h"

namespace treadle::cpu_backend::TREADLE_ISA {
namespace {

void adamw(const AdamWFactors& factors, const float* gradient, float* parameter, float* mean, float* mean_square,
           std::int64_t count) {
  const AdamWFactors f = factors;
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    const F32 g = load_some(gradient + at, some);
    const F32 m = load_some(mean + at, some) * f.keep_mean + g * f.add_mean;
    const F32 v = load_some(mean_square + at, some) * f.keep_square + g * f.add_square * g;
    F32 root = v;
    for (int lane = 0; lane < kLanes; ++lane) root[lane] = __builtin_sqrtf(v[lane]);
    store_some(mean + at, m, some);
    store_some(mean_square + at, v, some);
    store_some(parameter + at, load_some(parameter + at, some) * f.keep_parameter - m * f.step / (root + f.epsilon),
               some);
  });
}

}  // namespace

constinit const TrainingKernels kTrainingKernels{adamw};

}  // namespace treadle::cpu_backend::TREADLE_ISA
