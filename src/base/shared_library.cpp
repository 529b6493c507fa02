#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/fail.h"

namespace treadle {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> files) {
  std::string reason;
  for (const char* file : files) {
    file_ = file;
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (reason.empty()) reason = dlerror();
  }
  throw DeviceError(reason);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} has no function {}, so it may be too old", file_, symbol);
  return address;
}

}  // namespace treadle
