#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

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

std::string program_file() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::string own_library_file() {
  static const char anchor = 0;
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(&anchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  // The program's own entry has no name.
  return object->l_name[0] == '/' ? object->l_name : "";
}

}  // namespace treadle
