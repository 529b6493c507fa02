#pragma once

#include <memory>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda_like/stream.h"

namespace treadle::gpu::cuda {

/// cuBLAS on one stream. It has a workspace of its own, so a product allocates nothing and can be captured.
class Cublas {
 public:
  Cublas(const BlasApi& blas, const cuda_like::SharedStream& stream);

  void multiply(const Gemm& gemm, Pointer left, Pointer right, Pointer result) const;

 private:
  template <class Callable, class... Arguments>
  void call(const char* action, Callable function, Arguments... arguments) const;

  struct Releaser {
    void operator()(Object handle) const { owner->workspace_.stream().release(owner->blas_.release, handle); }
    const Cublas* owner;
  };

  BlasApi blas_;
  cuda_like::Owned<Pointer> workspace_;
  std::unique_ptr<void, Releaser> handle_{nullptr, Releaser{this}};
};

}  // namespace treadle::gpu::cuda
