#pragma once

// What only HIP has, in the form of cuda_like/api.h.

#include "backends/gpu/cuda_like/api.h"

namespace treadle::gpu::hip {

using cuda_like::Object;
using cuda_like::Pointer;
using cuda_like::Size;
using cuda_like::Status;

/// No attribute names the architecture. This is the layout of HIP 5. Later versions keep it under the same symbol, and
/// their headers rename the call to one with another layout.
struct alignas(8) Properties {
  char before[396];
  char architecture[256];
  char after[140];
};

// X(our struct, our field, HIP's struct, its field)
#define TREADLE_HIP_FIELDS(X) X(Properties, architecture, hipDeviceProp_t, gcnArchName)

// X(our name, HIP's, value)
#define TREADLE_HIP_CONSTANTS(X)                              \
  X(kComputeUnits, hipDeviceAttributeMultiprocessorCount, 63) \
  X(kSharedBytes, hipDeviceAttributeMaxSharedMemoryPerBlock, 74)

// X(our name, HIP's symbol, result, parameters...)
#define TREADLE_HIP_FUNCTIONS(X)                                   \
  X(explain_status, hipGetErrorString, const char*, Status)        \
  X(properties, hipGetDeviceProperties, Status, Properties*, int)  \
  X(current_device, hipGetDevice, Status, int*)                    \
  X(choose_device, hipSetDevice, Status, int)                      \
  X(enable_peer, hipDeviceEnablePeerAccess, Status, int, unsigned) \
  X(copy_between, hipMemcpyPeerAsync, Status, Pointer, int, Pointer, int, Size, Object)

TREADLE_HIP_CONSTANTS(TREADLE_CONSTANT)

struct Api : cuda_like::Api {
  TREADLE_HIP_FUNCTIONS(TREADLE_FUNCTION)
};

// Each loads its library, and throws DeviceError if there is none.
const Api& api();
cuda_like::CompilerApi load_hiprtc();

}  // namespace treadle::gpu::hip
