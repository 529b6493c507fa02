#include "backends/gpu/cuda/api.h"

#include "base/environment.h"

namespace treadle::gpu::cuda {
namespace {

const char* explain(Status status) {
  const char* text = nullptr;
  return api().error_text(status, &text) == cuda_like::kSuccess && text != nullptr ? text : "unknown";
}

SharedLibrary load_from_toolkit(const char* name, int newest) {
  const std::string folder = environment("CUDA_PATH").value_or("/usr/local/cuda") + "/lib64";
  return cuda_like::load_newest(name, newest, kOldestToolkit, folder);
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
  return functions;
}

BlasApi load_cublas(int newest_toolkit) {
  const SharedLibrary library = load_from_toolkit("libcublas", newest_toolkit);
  BlasApi functions{};
  TREADLE_CUBLAS_FUNCTIONS(TREADLE_BIND_FIRST)
  return functions;
}

}  // namespace treadle::gpu::cuda
