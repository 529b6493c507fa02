#include "backends/gpu/cuda_like/compiler.h"

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "base/fail.h"

namespace treadle::gpu::cuda_like {

Compiler::Compiler(const CompilerApi& api, std::vector<std::string> options)
    : api_(api), options_(std::move(options)) {}

std::string Compiler::identity() const {
  int major = 0;
  int minor = 0;
  check(api_.version(&major, &minor), "tell its version");
  return fmt::format("{} {}.{} {}", api_.name, major, minor, fmt::join(options_, " "));
}

Compiler::Output Compiler::compile(const std::string& source) const {
  Object program = nullptr;
  check(api_.create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr), "take a kernel's source");
  const std::unique_ptr<Object, decltype(api_.release)> releaser(&program, api_.release);

  std::vector<const char*> options;
  for (const std::string& option : options_) options.push_back(option.c_str());
  const Status status = api_.compile(program, static_cast<int>(options.size()), options.data());

  Output output;
  Size size = 0;
  check(api_.log_size(program, &size), "measure its log");
  // Only NVRTC counts a final zero, and writes one.
  output.log.resize(size + 1);
  check(api_.read_log(program, output.log.data()), "read its log");
  output.log.resize(output.log.find('\0'));
  if (status != kCompiled && status != kCompilerOutOfMemory) {
    fail<DeviceError>("{} could not build a kernel ({}): {}", api_.name, api_.explain(status), output.log);
  }
  check(status, "build a kernel");

  check(api_.binary_size(program, &size), "measure a compiled kernel");
  output.binary.resize(size);
  check(api_.read_binary(program, reinterpret_cast<char*>(output.binary.data())), "read a compiled kernel");
  return output;
}

void Compiler::check(Status status, const char* action) const {
  if (status == kCompilerOutOfMemory) fail<MemoryError>("out of memory: {} could not {}", api_.name, action);
  if (status != kCompiled) fail<DeviceError>("{} could not {} ({})", api_.name, action, api_.explain(status));
}

}  // namespace treadle::gpu::cuda_like
