#include "backends/gpu/cuda_like/api.h"

#include "base/fail.h"

namespace treadle::gpu::cuda_like {

void Api::check(Status status, const char* action) const {
  if (status == kOutOfMemory) fail<MemoryError>("out of memory: {} could not {}", vendor, action);
  if (status != kSuccess) fail<DeviceError>("{} could not {} (error {}: {})", vendor, action, status, explain(status));
}

int count_devices(const Api& api) {
  api.check(api.initialize(0), "start");
  const int count = api.ask("count its devices", api.count_devices);
  if (count == 0) fail<DeviceError>("{} finds no device", api.vendor);
  return count;
}

SharedLibrary load_newest(const char* name, int newest, int oldest, const std::string& folder) {
  std::string reasons;
  for (int version = newest; version >= oldest; --version) {
    const std::string file = fmt::format("{}.so.{}", name, version);
    try {
      return SharedLibrary({file.c_str(), fmt::format("{}/{}", folder, file).c_str()});
    } catch (const DeviceError& error) {
      reasons += fmt::format("; {}", error.what());
    }
  }
  fail<DeviceError>("no {} loads from the loader's path or from {}{}", name, folder, reasons);
}

}  // namespace treadle::gpu::cuda_like
