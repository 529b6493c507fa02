#include "backends/gpu/functions.h"

#include "base/log.h"

namespace treadle::gpu {

const Function& Functions::get(const Variant& variant, const std::string& kernel) {
  const std::string label = to_string(variant);
  Compiled& compiled = variants_[label];
  if (compiled.module == nullptr) {
    log(LogLevel::debug, "{}: compiling {}", driver_.info().name, label);
    compiled.module = driver_.compile(assemble(variant, target_));
  }
  std::unique_ptr<Function>& function = compiled.functions[kernel];
  if (function == nullptr) function = compiled.module->function(kernel, variant.group_size);
  return *function;
}

}  // namespace treadle::gpu
