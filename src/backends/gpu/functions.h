#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/gpu/kernel_cache.h"
#include "backends/gpu/settings.h"
#include "backends/gpu/source.h"

namespace treadle::gpu {

/// A device's compiled kernels. There are only so many variants, so all are kept.
class Functions {
 public:
  Functions(Driver& driver, const Target& target, const Settings& settings);

  /// Compiles the variant when it is first asked for, unless it is in the cache on disk.
  const Function& get(const Variant& variant, const std::string& kernel);

 private:
  struct Compiled {
    std::unique_ptr<Module> module;
    std::map<std::string, std::unique_ptr<Function>> functions;
  };

  /// A fault of the cache only means compiling, so the first gives null for one and the second ignores it.
  std::unique_ptr<Module> load(const std::string& source);
  void store(const std::string& source, const Module& module);

  Driver& driver_;
  Target target_;
  std::optional<KernelCache> cache_;
  std::map<std::string, Compiled> variants_;
};

}  // namespace treadle::gpu
