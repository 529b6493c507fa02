#include "backends/gpu/hip/api.h"

#include "base/environment.h"
#include "treadle/error.h"

namespace treadle::gpu::hip {
namespace {

SharedLibrary load_from_rocm(const char* name) {
  return cuda_like::load_newest(name, 7, 5, environment("ROCM_PATH").value_or("/opt/rocm") + "/lib");
}

SharedLibrary load_runtime() { return load_from_rocm("libamdhip64"); }

SharedLibrary load_compiler() {
  try {
    return load_from_rocm("libhiprtc");
  } catch (const DeviceError&) {
    // It was part of the runtime before it had a library of its own.
    SharedLibrary runtime = load_runtime();
    if (runtime.find("hiprtcVersion") == nullptr) throw;
    return runtime;
  }
}

}  // namespace

const Api& api() {
  static const Api loaded = [] {
    const SharedLibrary library = load_runtime();
    Api functions{{"HIP"}};
    TREADLE_CUDA_LIKE_FUNCTIONS(TREADLE_BIND_SECOND)
    TREADLE_HIP_FUNCTIONS(TREADLE_BIND_FIRST)
    functions.explain = functions.explain_status;
    return functions;
  }();
  return loaded;
}

cuda_like::CompilerApi load_hiprtc() {
  const SharedLibrary library = load_compiler();
  cuda_like::CompilerApi functions{"hipRTC"};
  TREADLE_COMPILER_FUNCTIONS(TREADLE_BIND_SECOND)
  return functions;
}

}  // namespace treadle::gpu::hip
