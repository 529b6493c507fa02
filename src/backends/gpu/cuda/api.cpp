#include "backends/gpu/cuda/api.h"

#include "base/environment.h"
#include "base/log.h"
#include "treadle/error.h"

namespace treadle::gpu::cuda {
namespace {

const char* explain(Status status) {
  const char* text = nullptr;
  return api().error_text(status, &text) == cuda_like::kSuccess && text != nullptr ? text : "unknown";
}

std::string toolkit_folder() { return environment("CUDA_PATH").value_or("/usr/local/cuda") + "/lib64"; }

SharedLibrary load_from_toolkit(const char* name, int newest) {
  return cuda_like::load_newest(name, newest, kOldestToolkit, toolkit_folder());
}

/// NVRTC asks the loader for this library by its bare name, which finds it under CUDA_PATH only if it is loaded.
void load_builtins(const cuda_like::CompilerApi& nvrtc) {
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  const std::string file = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  try {
    SharedLibrary({file.c_str(), fmt::format("{}/{}", toolkit_folder(), file).c_str()});
  } catch (const DeviceError& error) {
    log(LogLevel::debug, "NVRTC must find its built-in functions itself: {}", error.what());
  }
}

}  // namespace

const Api& api() {
  static const Api loaded = [] {
    const SharedLibrary library({"libcuda.so.1"});
    Api functions{{"CUDA", explain}};
    TREADLE_CUDA_LIKE_FUNCTIONS(TREADLE_BIND_FIRST)
    TREADLE_CUDA_FUNCTIONS(TREADLE_BIND_FIRST)
    return functions;
  }();
  return loaded;
}

cuda_like::CompilerApi load_nvrtc(int newest_toolkit) {
  const SharedLibrary library = load_from_toolkit("libnvrtc", newest_toolkit);
  cuda_like::CompilerApi functions{"NVRTC"};
  TREADLE_COMPILER_FUNCTIONS(TREADLE_BIND_FIRST)
  load_builtins(functions);
  return functions;
}

BlasApi load_cublas(int newest_toolkit) {
  const SharedLibrary library = load_from_toolkit("libcublas", newest_toolkit);
  BlasApi functions{};
  TREADLE_CUBLAS_FUNCTIONS(TREADLE_BIND_FIRST)
  return functions;
}

}  // namespace treadle::gpu::cuda
