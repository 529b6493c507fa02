#pragma once

// The part of OpenCL 1.2 that the driver uses, declared here so that building needs no SDK.

#include <cstddef>
#include <cstdint>

namespace treadle::gpu::opencl {

/// A platform, device, context, queue, buffer, program, kernel or event.
using Object = void*;
using Status = std::int32_t;
using Count = std::uint32_t;
using Flags = std::uint64_t;
using Size = std::size_t;

// X(our name, the standard's name, value)
#define TREADLE_OPENCL_CONSTANTS(X)                                        \
  X(kSuccess, CL_SUCCESS, 0)                                               \
  X(kAllocationFailure, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)              \
  X(kOutOfResources, CL_OUT_OF_RESOURCES, -5)                              \
  X(kOutOfHostMemory, CL_OUT_OF_HOST_MEMORY, -6)                           \
  X(kInvalidBufferSize, CL_INVALID_BUFFER_SIZE, -61)                       \
  X(kPlatformName, CL_PLATFORM_NAME, 0x0902)                               \
  X(kAllDevices, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                           \
  X(kComputeUnits, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                    \
  X(kLargestAllocation, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)              \
  X(kFloatFeatures, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                    \
  X(kMemoryBytes, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                       \
  X(kSharedBytes, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                        \
  X(kDeviceName, CL_DEVICE_NAME, 0x102B)                                   \
  X(kDriverVersion, CL_DRIVER_VERSION, 0x102D)                             \
  X(kDeviceVersion, CL_DEVICE_VERSION, 0x102F)                             \
  X(kRoundsDivisionCorrectly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
  X(kReadWrite, CL_MEM_READ_WRITE, 1)                                      \
  X(kProgramDevices, CL_PROGRAM_DEVICES, 0x1163)                           \
  X(kBinarySizes, CL_PROGRAM_BINARY_SIZES, 0x1165)                         \
  X(kBinaries, CL_PROGRAM_BINARIES, 0x1166)                                \
  X(kBuildLog, CL_PROGRAM_BUILD_LOG, 0x1183)

// X(our name, the standard's name, result, parameters...)
#define TREADLE_OPENCL_FUNCTIONS(X)                                                                              \
  X(platforms, clGetPlatformIDs, Status, Count, Object*, Count*)                                                 \
  X(platform_info, clGetPlatformInfo, Status, Object, Count, Size, void*, Size*)                                 \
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
  X(release_event, clReleaseEvent, Status, Object)                                                               \
  X(flush, clFlush, Status, Object)                                                                              \
  X(finish, clFinish, Status, Object)

#define TREADLE_DECLARE(ours, theirs, value) inline constexpr auto ours = value;
TREADLE_OPENCL_CONSTANTS(TREADLE_DECLARE)
#undef TREADLE_DECLARE

struct Api {
#define TREADLE_DECLARE(ours, theirs, Result, ...) Result (*ours)(__VA_ARGS__);
  TREADLE_OPENCL_FUNCTIONS(TREADLE_DECLARE)
#undef TREADLE_DECLARE
};

/// Loads the library on first use. Throws DeviceError if there is none.
const Api& api();

/// Throws unless `status` is success. `action` completes "OpenCL could not ...".
void check(Status status, const char* action);

}  // namespace treadle::gpu::opencl
