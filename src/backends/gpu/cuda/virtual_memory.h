#pragma once

#include <cstdint>
#include <memory>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda_like/stream.h"

namespace treadle::gpu::cuda {

/// At least `bytes` of addresses, on a chip that has virtual memory.
std::unique_ptr<VirtualMemory> reserve_range(const Api& api, cuda_like::SharedStream stream, std::int64_t bytes);

}  // namespace treadle::gpu::cuda
