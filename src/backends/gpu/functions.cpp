#include "backends/gpu/functions.h"

#include "base/log.h"
#include "treadle/error.h"

namespace treadle::gpu {

Functions::Functions(Driver& driver, const Target& target, const Settings& settings)
    : driver_(driver), target_(target) {
  if (!settings.kernel_cache.value_or(!driver.info().caches_kernels)) return;
  if (const auto folder = KernelCache::default_folder()) cache_.emplace(*folder, driver.info().identity);
}

const Function& Functions::get(const Variant& variant, const std::string& kernel) {
  const std::string label = to_string(variant);
  Compiled& compiled = variants_[label];
  if (compiled.module == nullptr) compiled.module = driver_.built_in(variant, target_);
  if (compiled.module == nullptr) {
    const std::string source = assemble(variant, target_);
    compiled.module = load(source);
    if (compiled.module == nullptr) {
      log(LogLevel::debug, "{}: compiling {}", driver_.info().name, label);
      compiled.module = driver_.compile(source);
      store(source, *compiled.module);
    }
  }
  std::unique_ptr<Function>& function = compiled.functions[kernel];
  if (function == nullptr) function = compiled.module->function(kernel, variant.group_size);
  return *function;
}

std::unique_ptr<Module> Functions::load(const std::string& source) {
  const std::optional<std::vector<std::byte>> binary = cache_ ? cache_->find(source) : std::nullopt;
  if (!binary) return nullptr;
  try {
    return driver_.load(*binary);
  } catch (const DeviceError& error) {
    log(LogLevel::debug, "{}: a cached kernel was refused: {}", driver_.info().name, error.what());
    return nullptr;
  }
}

void Functions::store(const std::string& source, const Module& module) {
  if (!cache_) return;
  try {
    cache_->store(source, module.binary());
  } catch (const Error& error) {
    log(LogLevel::debug, "{}: a kernel could not be cached: {}", driver_.info().name, error.what());
  }
}

}  // namespace treadle::gpu
