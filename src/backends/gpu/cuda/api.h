#pragma once

// What only CUDA has, in the form of cuda_like/api.h.

#include <array>
#include <cstdint>

#include "backends/gpu/cuda_like/api.h"

namespace treadle::gpu::cuda {

using cuda_like::Object;
using cuda_like::Pointer;
using cuda_like::Size;
using cuda_like::Status;

/// Physical memory, which has no address of its own.
using Backing = unsigned long long;

struct Location {
  int kind;
  int device;
};

struct BackingOptions {
  int kind;
  int export_kinds;
  Location location;
  void* security;
  std::uint64_t flags;
};

struct Access {
  Location location;
  int rights;
};

struct LaunchOption {
  int kind;
  std::array<std::uint64_t, 8> value;
};

struct LaunchShape {
  unsigned groups;
  std::array<unsigned, 2> outer_groups;
  unsigned items;
  std::array<unsigned, 2> outer_items;
  unsigned shared_bytes;
  Object stream;
  LaunchOption* options;
  unsigned option_count;
};

// X(our struct, our field, CUDA's struct, its field)
#define TREADLE_CUDA_FIELDS(X)                                               \
  X(Location, kind, CUmemLocation, type)                                     \
  X(Location, device, CUmemLocation, id)                                     \
  X(BackingOptions, kind, CUmemAllocationProp, type)                         \
  X(BackingOptions, export_kinds, CUmemAllocationProp, requestedHandleTypes) \
  X(BackingOptions, location, CUmemAllocationProp, location)                 \
  X(BackingOptions, security, CUmemAllocationProp, win32HandleMetaData)      \
  X(BackingOptions, flags, CUmemAllocationProp, allocFlags)                  \
  X(LaunchOption, kind, CUlaunchAttribute, id)                               \
  X(LaunchOption, value, CUlaunchAttribute, value)                           \
  X(LaunchShape, groups, CUlaunchConfig, gridDimX)                           \
  X(LaunchShape, items, CUlaunchConfig, blockDimX)                           \
  X(LaunchShape, shared_bytes, CUlaunchConfig, sharedMemBytes)               \
  X(LaunchShape, stream, CUlaunchConfig, hStream)                            \
  X(LaunchShape, options, CUlaunchConfig, attrs)                             \
  X(LaunchShape, option_count, CUlaunchConfig, numAttrs)                     \
  X(Access, location, CUmemAccessDesc, location)                             \
  X(Access, rights, CUmemAccessDesc, flags)

// X(our name, CUDA's, value)
#define TREADLE_CUDA_CONSTANTS(X)                                                    \
  X(kSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                \
  X(kComputeUnits, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                     \
  X(kMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                        \
  X(kMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                        \
  X(kHasVirtualMemory, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102) \
  X(kOnDevice, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                       \
  X(kPinned, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                       \
  X(kReadWrite, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                               \
  X(kRecommended, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, 1)                           \
  X(kStartsEarly, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)          \
  X(kBlasSuccess, CUBLAS_STATUS_SUCCESS, 0)                                          \
  X(kBlasOutOfMemory, CUBLAS_STATUS_ALLOC_FAILED, 3)                                 \
  X(kAsItIs, CUBLAS_OP_N, 0)                                                         \
  X(kTransposed, CUBLAS_OP_T, 1)                                                     \
  X(kPedanticMath, CUBLAS_PEDANTIC_MATH, 2)

// X(our name, CUDA's symbol, result, parameters...)
#define TREADLE_CUDA_FUNCTIONS(X)                                                                   \
  X(error_text, cuGetErrorString, Status, Status, const char**)                                     \
  X(retain_context, cuDevicePrimaryCtxRetain, Status, Object*, int)                                 \
  X(push_context, cuCtxPushCurrent_v2, Status, Object)                                              \
  X(pop_context, cuCtxPopCurrent_v2, Status, Object*)                                               \
  X(enable_peer, cuCtxEnablePeerAccess, Status, Object, unsigned)                                   \
  X(copy_between, cuMemcpyPeerAsync, Status, Pointer, Object, Pointer, Object, Size, Object)        \
  X(launch_with, cuLaunchKernelEx, Status, const LaunchShape*, Object, const void**, void**)        \
  X(granularity, cuMemGetAllocationGranularity, Status, Size*, const BackingOptions*, int)          \
  X(reserve, cuMemAddressReserve, Status, Pointer*, Size, Size, Pointer, unsigned long long)        \
  X(release_range, cuMemAddressFree, Status, Pointer, Size)                                         \
  X(create_backing, cuMemCreate, Status, Backing*, Size, const BackingOptions*, unsigned long long) \
  X(release_backing, cuMemRelease, Status, Backing)                                                 \
  X(map, cuMemMap, Status, Pointer, Size, Size, Backing, unsigned long long)                        \
  X(unmap, cuMemUnmap, Status, Pointer, Size)                                                       \
  X(grant, cuMemSetAccess, Status, Pointer, Size, const Access*, Size)

#define TREADLE_CUBLAS_FUNCTIONS(X)                                                                           \
  X(explain, cublasGetStatusString, const char*, Status)                                                      \
  X(create, cublasCreate_v2, Status, Object*)                                                                 \
  X(release, cublasDestroy_v2, Status, Object)                                                                \
  X(set_stream, cublasSetStream_v2, Status, Object, Object)                                                   \
  X(set_workspace, cublasSetWorkspace_v2, Status, Object, Pointer, Size)                                      \
  X(set_math, cublasSetMathMode, Status, Object, int)                                                         \
  X(multiply, cublasSgemmStridedBatched, Status, Object, int, int, int, int, int, const float*, Pointer, int, \
    long long, Pointer, int, long long, const float*, Pointer, int, long long, int)

TREADLE_CUDA_CONSTANTS(TREADLE_CONSTANT)

struct Api : cuda_like::Api {
  TREADLE_CUDA_FUNCTIONS(TREADLE_FUNCTION)
};

struct BlasApi {
  TREADLE_CUBLAS_FUNCTIONS(TREADLE_FUNCTION)
};

/// The major versions of the toolkit that may be loaded. What a newer one than the driver compiles does not load.
inline constexpr int kOldestToolkit = 12;
inline constexpr int kNewestToolkit = 13;

// Each loads its library, and throws DeviceError if there is none.
const Api& api();
cuda_like::CompilerApi load_nvrtc(int newest_toolkit);
BlasApi load_cublas(int newest_toolkit);

}  // namespace treadle::gpu::cuda
