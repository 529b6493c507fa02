#pragma once

// The part of OpenCL that the driver uses, declared here so that building needs no SDK.

#include <cstddef>
#include <cstdint>
#include <optional>

namespace treadle::gpu::opencl {

/// A platform, device, context, queue, buffer, program, kernel, event or command buffer.
using Object = void*;
using Status = std::int32_t;
using Count = std::uint32_t;
using Flags = std::uint64_t;
using Size = std::size_t;
using SyncPoint = std::uint32_t;

/// cl_name_version
struct NameVersion {
  Count version;
  char name[64];
};

// X(our name, the standard's name, value)
#define TREADLE_OPENCL_CONSTANTS(X)                                                           \
  X(kSuccess, CL_SUCCESS, 0)                                                                  \
  X(kAllocationFailure, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                 \
  X(kOutOfResources, CL_OUT_OF_RESOURCES, -5)                                                 \
  X(kOutOfHostMemory, CL_OUT_OF_HOST_MEMORY, -6)                                              \
  X(kInvalidBufferSize, CL_INVALID_BUFFER_SIZE, -61)                                          \
  X(kPlatformName, CL_PLATFORM_NAME, 0x0902)                                                  \
  X(kAllDevices, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                                              \
  X(kComputeUnits, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                       \
  X(kLargestAllocation, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                 \
  X(kFloatFeatures, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                       \
  X(kMemoryBytes, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                          \
  X(kSharedBytes, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                           \
  X(kDeviceName, CL_DEVICE_NAME, 0x102B)                                                      \
  X(kDriverVersion, CL_DRIVER_VERSION, 0x102D)                                                \
  X(kDeviceVersion, CL_DEVICE_VERSION, 0x102F)                                                \
  X(kExtensionVersions, CL_DEVICE_EXTENSIONS_WITH_VERSION, 0x1060)                            \
  X(kCommandBufferFeatures, CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR, 0x12A9)                \
  X(kCommandBufferQueueNeeds, CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR, 0x12AA) \
  X(kHasSimultaneousUse, CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR, 1 << 2)           \
  X(kCommandBufferFlags, CL_COMMAND_BUFFER_FLAGS_KHR, 0x1293)                                 \
  X(kSimultaneousUse, CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR, 1)                              \
  X(kRoundsDivisionCorrectly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                    \
  X(kReadWrite, CL_MEM_READ_WRITE, 1)                                                         \
  X(kProgramDevices, CL_PROGRAM_DEVICES, 0x1163)                                              \
  X(kBinarySizes, CL_PROGRAM_BINARY_SIZES, 0x1165)                                            \
  X(kBinaries, CL_PROGRAM_BINARIES, 0x1166)                                                   \
  X(kBuildLog, CL_PROGRAM_BUILD_LOG, 0x1183)

// OpenCL 1.2: X(our name, the standard's name, result, parameters...)
#define TREADLE_OPENCL_FUNCTIONS(X)                                                                              \
  X(platforms, clGetPlatformIDs, Status, Count, Object*, Count*)                                                 \
  X(platform_info, clGetPlatformInfo, Status, Object, Count, Size, void*, Size*)                                 \
  X(find_extension, clGetExtensionFunctionAddressForPlatform, void*, Object, const char*)                        \
  X(devices, clGetDeviceIDs, Status, Object, Flags, Count, Object*, Count*)                                      \
  X(device_info, clGetDeviceInfo, Status, Object, Count, Size, void*, Size*)                                     \
  X(create_context, clCreateContext, Object, const std::intptr_t*, Count, const Object*, void*, void*, Status*)  \
  X(create_queue, clCreateCommandQueue, Object, Object, Object, Flags, Status*)                                  \
  X(release_queue, clReleaseCommandQueue, Status, Object)                                                        \
  X(create_buffer, clCreateBuffer, Object, Object, Flags, Size, void*, Status*)                                  \
  X(release_buffer, clReleaseMemObject, Status, Object)                                                          \
  X(program_from_source, clCreateProgramWithSource, Object, Object, Count, const char**, const Size*, Status*)   \
  X(program_from_binary, clCreateProgramWithBinary, Object, Object, Count, const Object*, const Size*,           \
    const unsigned char**, Status*, Status*)                                                                     \
  X(build_program, clBuildProgram, Status, Object, Count, const Object*, const char*, void*, void*)              \
  X(program_info, clGetProgramInfo, Status, Object, Count, Size, void*, Size*)                                   \
  X(build_info, clGetProgramBuildInfo, Status, Object, Object, Count, Size, void*, Size*)                        \
  X(release_program, clReleaseProgram, Status, Object)                                                           \
  X(create_kernel, clCreateKernel, Object, Object, const char*, Status*)                                         \
  X(set_argument, clSetKernelArg, Status, Object, Count, Size, const void*)                                      \
  X(release_kernel, clReleaseKernel, Status, Object)                                                             \
  X(launch, clEnqueueNDRangeKernel, Status, Object, Object, Count, const Size*, const Size*, const Size*, Count, \
    const Object*, Object*)                                                                                      \
  X(copy, clEnqueueCopyBuffer, Status, Object, Object, Object, Size, Size, Size, Count, const Object*, Object*)  \
  X(write, clEnqueueWriteBuffer, Status, Object, Object, Count, Size, Size, const void*, Count, const Object*,   \
    Object*)                                                                                                     \
  X(read, clEnqueueReadBuffer, Status, Object, Object, Count, Size, Size, void*, Count, const Object*, Object*)  \
  X(marker, clEnqueueMarkerWithWaitList, Status, Object, Count, const Object*, Object*)                          \
  X(barrier, clEnqueueBarrierWithWaitList, Status, Object, Count, const Object*, Object*)                        \
  X(wait_for_events, clWaitForEvents, Status, Count, const Object*)                                              \
  X(release_event, clReleaseEvent, Status, Object)                                                               \
  X(flush, clFlush, Status, Object)                                                                              \
  X(finish, clFinish, Status, Object)

// The same for cl_khr_command_buffer 0.9.0.
#define TREADLE_OPENCL_COMMAND_BUFFER_FUNCTIONS(X)                                                                    \
  X(create, clCreateCommandBufferKHR, Object, Count, const Object*, const Flags*, Status*)                            \
  X(launch, clCommandNDRangeKernelKHR, Status, Object, Object, const Flags*, Object, Count, const Size*, const Size*, \
    const Size*, Count, const SyncPoint*, SyncPoint*, Object*)                                                        \
  X(copy, clCommandCopyBufferKHR, Status, Object, Object, Object, Object, Size, Size, Size, Count, const SyncPoint*,  \
    SyncPoint*, Object*)                                                                                              \
  X(finalize, clFinalizeCommandBufferKHR, Status, Object)                                                             \
  X(enqueue, clEnqueueCommandBufferKHR, Status, Count, Object*, Object, Count, const Object*, Object*)                \
  X(release, clReleaseCommandBufferKHR, Status, Object)

#define TREADLE_DECLARE(ours, theirs, value) inline constexpr auto ours = value;
TREADLE_OPENCL_CONSTANTS(TREADLE_DECLARE)
#undef TREADLE_DECLARE

#define TREADLE_DECLARE(ours, theirs, Result, ...) Result (*ours)(__VA_ARGS__);
struct Api {
  TREADLE_OPENCL_FUNCTIONS(TREADLE_DECLARE)
};

struct CaptureApi {
  TREADLE_OPENCL_COMMAND_BUFFER_FUNCTIONS(TREADLE_DECLARE)
};
#undef TREADLE_DECLARE

/// Loads the library on first use. Throws DeviceError if there is none.
const Api& api();

/// Nothing if any function is missing.
std::optional<CaptureApi> load_capture_api(Object platform);

/// Throws unless `status` is success. `action` completes "OpenCL could not ...".
void check(Status status, const char* action);

}  // namespace treadle::gpu::opencl
