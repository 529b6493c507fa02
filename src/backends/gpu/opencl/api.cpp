#include "backends/gpu/opencl/api.h"

#include "base/fail.h"
#include "base/shared_library.h"

namespace treadle::gpu::opencl {

const Api& api() {
  static const Api loaded = [] {
    const SharedLibrary library({"libOpenCL.so.1"});
    Api functions{};
#define TREADLE_BIND(ours, theirs, ...) library.bind(functions.ours, #theirs);
    TREADLE_OPENCL_FUNCTIONS(TREADLE_BIND)
#undef TREADLE_BIND
    return functions;
  }();
  return loaded;
}

std::optional<CaptureApi> load_capture_api(Object platform) {
  CaptureApi functions{};
#define TREADLE_BIND(ours, theirs, ...)                                                                 \
  functions.ours = reinterpret_cast<decltype(functions.ours)>(api().find_extension(platform, #theirs)); \
  if (functions.ours == nullptr) return std::nullopt;
  TREADLE_OPENCL_COMMAND_BUFFER_FUNCTIONS(TREADLE_BIND)
#undef TREADLE_BIND
  return functions;
}

void check(Status status, const char* action) {
  if (status == kSuccess) return;
  if (status == kAllocationFailure || status == kOutOfHostMemory || status == kInvalidBufferSize) {
    fail<MemoryError>("out of memory: OpenCL could not {} (error {})", action, status);
  }
  fail<DeviceError>("OpenCL could not {} (error {})", action, status);
}

}  // namespace treadle::gpu::opencl
