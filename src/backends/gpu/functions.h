#pragma once

#include <map>
#include <memory>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/gpu/source.h"

namespace treadle::gpu {

/// A device's compiled kernels. There are only so many variants, so all are kept.
class Functions {
 public:
  Functions(Driver& driver, const Target& target) : driver_(driver), target_(target) {}

  /// Compiles the variant when it is first asked for.
  const Function& get(const Variant& variant, const std::string& kernel);

 private:
  struct Compiled {
    std::unique_ptr<Module> module;
    std::map<std::string, std::unique_ptr<Function>> functions;
  };

  Driver& driver_;
  Target target_;
  std::map<std::string, Compiled> variants_;
};

}  // namespace treadle::gpu
