#pragma once

// What the CUDA driver and the HIP runtime have in common, and so their compilers. It is declared here so that building
// needs no SDK, and tests/backends/vendors/declarations.cpp holds it against the vendors' headers.

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/shared_library.h"

namespace treadle::gpu::cuda_like {

/// A context, stream, event, module, function, graph or program.
using Object = void*;
using Status = std::int32_t;
using Size = std::size_t;

/// An address on a device.
enum class Pointer : std::uint64_t {};

inline Pointer operator+(Pointer start, std::int64_t bytes) {
  return Pointer{static_cast<std::uint64_t>(start) + bytes};
}

// X(our name, CUDA's, HIP's, value)
#define TREADLE_CUDA_LIKE_CONSTANTS(X)                                                             \
  X(kSuccess, CUDA_SUCCESS, hipSuccess, 0)                                                         \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory, 2)                                \
  X(kPeerIsEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, hipErrorPeerAccessAlreadyEnabled, 704) \
  X(kNonBlocking, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking, 1)                                 \
  X(kUntimed, CU_EVENT_DISABLE_TIMING, hipEventDisableTiming, 2)                                   \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed, 2)               \
  X(kCompiled, NVRTC_SUCCESS, HIPRTC_SUCCESS, 0)                                                   \
  X(kCompilerOutOfMemory, NVRTC_ERROR_OUT_OF_MEMORY, HIPRTC_ERROR_OUT_OF_MEMORY, 1)

// X(our name, CUDA's symbol, HIP's, result, parameters...)
#define TREADLE_CUDA_LIKE_FUNCTIONS(X)                                                                               \
  X(initialize, cuInit, hipInit, Status, unsigned)                                                                   \
  X(version, cuDriverGetVersion, hipRuntimeGetVersion, Status, int*)                                                 \
  X(count_devices, cuDeviceGetCount, hipGetDeviceCount, Status, int*)                                                \
  X(find_device, cuDeviceGet, hipDeviceGet, Status, int*, int)                                                       \
  X(device_name, cuDeviceGetName, hipDeviceGetName, Status, char*, int, int)                                         \
  X(attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, Status, int*, int, int)                                  \
  X(reaches, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, Status, int*, int, int)                                  \
  X(measure_memory, cuMemGetInfo_v2, hipMemGetInfo, Status, Size*, Size*)                                            \
  X(allocate, cuMemAlloc_v2, hipMalloc, Status, Pointer*, Size)                                                      \
  X(release_memory, cuMemFree_v2, hipFree, Status, Pointer)                                                          \
  X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, Status, Pointer, Pointer, Size, Object)                          \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, Status, Pointer, const void*, Size, Object)                    \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, Status, void*, Pointer, Size, Object)                        \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, Status, Object*, unsigned)                              \
  X(release_stream, cuStreamDestroy_v2, hipStreamDestroy, Status, Object)                                            \
  X(finish, cuStreamSynchronize, hipStreamSynchronize, Status, Object)                                               \
  X(wait, cuStreamWaitEvent, hipStreamWaitEvent, Status, Object, Object, unsigned)                                   \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, Status, Object*, unsigned)                                 \
  X(signal, cuEventRecord, hipEventRecord, Status, Object, Object)                                                   \
  X(release_event, cuEventDestroy_v2, hipEventDestroy, Status, Object)                                               \
  X(load_module, cuModuleLoadData, hipModuleLoadData, Status, Object*, const void*)                                  \
  X(release_module, cuModuleUnload, hipModuleUnload, Status, Object)                                                 \
  X(find_function, cuModuleGetFunction, hipModuleGetFunction, Status, Object*, Object, const char*)                  \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, Status, Object, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, Object, const void**, void**)                                                                \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, Status, Object, int)                              \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, Status, Object, Object*)                                   \
  X(release_graph, cuGraphDestroy, hipGraphDestroy, Status, Object)                                                  \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, Status, Object*, Object,                 \
    unsigned long long)                                                                                              \
  X(replay, cuGraphLaunch, hipGraphLaunch, Status, Object, Object)                                                   \
  X(release_instance, cuGraphExecDestroy, hipGraphExecDestroy, Status, Object)

// X(our name, NVRTC's symbol, hipRTC's, result, parameters...)
#define TREADLE_COMPILER_FUNCTIONS(X)                                                                              \
  X(version, nvrtcVersion, hiprtcVersion, Status, int*, int*)                                                      \
  X(explain, nvrtcGetErrorString, hiprtcGetErrorString, const char*, Status)                                       \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram, Status, Object*, const char*, const char*, int, const char**, \
    const char**)                                                                                                  \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, Status, Object, int, const char**)                         \
  X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, Status, Object, Size*)                              \
  X(read_log, nvrtcGetProgramLog, hiprtcGetProgramLog, Status, Object, char*)                                      \
  X(binary_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, Status, Object, Size*)                                      \
  X(read_binary, nvrtcGetCUBIN, hiprtcGetCode, Status, Object, char*)                                              \
  X(release, nvrtcDestroyProgram, hiprtcDestroyProgram, Status, Object*)

// For a list of one vendor's names, and for one of both. Binding fills `functions` from `library`.
#define TREADLE_CONSTANT(ours, theirs, value) inline constexpr int ours = value;
#define TREADLE_COMMON_CONSTANT(ours, cuda, hip, value) TREADLE_CONSTANT(ours, cuda, value)
#define TREADLE_FUNCTION(ours, theirs, Result, ...) Result (*ours)(__VA_ARGS__);
#define TREADLE_COMMON_FUNCTION(ours, cuda, hip, ...) TREADLE_FUNCTION(ours, cuda, __VA_ARGS__)
#define TREADLE_BIND_FIRST(ours, first, ...) library.bind(functions.ours, #first);
#define TREADLE_BIND_SECOND(ours, first, second, ...) library.bind(functions.ours, #second);

TREADLE_CUDA_LIKE_CONSTANTS(TREADLE_COMMON_CONSTANT)

struct Api {
  /// "CUDA" or "HIP".
  const char* vendor;
  /// The vendor's words for a status.
  const char* (*explain)(Status);
  TREADLE_CUDA_LIKE_FUNCTIONS(TREADLE_COMMON_FUNCTION)

  /// Throws unless `status` is success. `action` completes "CUDA could not ...".
  void check(Status status, const char* action) const;

  /// Calls a function that needs no current device, and returns what it stores through its first parameter.
  template <class Value, class... Parameters, class... Arguments>
  Value ask(const char* action, Status (*function)(Value*, Parameters...), Arguments... arguments) const {
    Value value{};
    check(function(&value, arguments...), action);
    return value;
  }
};

struct CompilerApi {
  /// "NVRTC" or "hipRTC".
  const char* name;
  TREADLE_COMPILER_FUNCTIONS(TREADLE_COMMON_FUNCTION)
};

/// Starts the vendor's driver. Throws DeviceError if it has no device.
int count_devices(const Api& api);

/// The newest of `name`.so.`newest` down to .so.`oldest` that the loader finds, or that is in `folder`. Throws
/// DeviceError.
SharedLibrary load_newest(const char* name, int newest, int oldest, const std::string& folder);

}  // namespace treadle::gpu::cuda_like
