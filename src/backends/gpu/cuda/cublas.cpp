#include "backends/gpu/cuda/cublas.h"

#include "base/fail.h"

namespace treadle::gpu::cuda {
namespace {

/// What NVIDIA recommends for Hopper, which wants the most.
constexpr Size kWorkspaceBytes = Size{32} << 20U;

int operation_on(const Gemm::Factor& factor) { return factor.by_column ? kTransposed : kAsItIs; }

}  // namespace

template <class Callable, class... Arguments>
void Cublas::call(const char* action, Callable function, Arguments... arguments) const {
  // Its statuses are not the driver's.
  Status status = kBlasSuccess;
  workspace_.stream().call(action, [&] {
    status = function(arguments...);
    return cuda_like::kSuccess;
  });
  if (status == kBlasOutOfMemory) fail<MemoryError>("out of memory: cuBLAS could not {}", action);
  if (status != kBlasSuccess) fail<DeviceError>("cuBLAS could not {} ({})", action, blas_.explain(status));
}

Cublas::Cublas(const BlasApi& blas, const cuda_like::SharedStream& stream)
    : blas_(blas),
      workspace_(stream, stream->api().release_memory, "allocate for cuBLAS", stream->api().allocate, kWorkspaceBytes) {
  Object handle = nullptr;
  call("start", blas_.create, &handle);
  handle_.reset(handle);
  // In this order, since setting a stream resets the workspace.
  call("take a stream", blas_.set_stream, handle, stream->handle());
  call("take a workspace", blas_.set_workspace, handle, workspace_.get(), kWorkspaceBytes);
  call("rule out TF32", blas_.set_math, handle, kPedanticMath);
}

void Cublas::multiply(const Gemm& gemm, Pointer left, Pointer right, Pointer result) const {
  const float one = 1;
  const float zero = 0;
  // It reads every matrix by column, and so transposed: the transposed result is the product in the other order.
  call("multiply", blas_.multiply, handle_.get(), operation_on(gemm.right), operation_on(gemm.left), gemm.columns,
       gemm.rows, gemm.depth, &one, right, gemm.right.pitch, gemm.right.batch_stride, left, gemm.left.pitch,
       gemm.left.batch_stride, &zero, result, gemm.columns, std::int64_t{gemm.rows} * gemm.columns, gemm.batches);
}

}  // namespace treadle::gpu::cuda
