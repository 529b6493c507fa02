#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "backends/gpu/cuda_like/api.h"

namespace treadle::gpu::cuda_like {

/// NVRTC or hipRTC, set up for one architecture. It needs no GPU.
class Compiler {
 public:
  struct Output {
    std::vector<std::byte> binary;
    std::string log;
  };

  Compiler(const CompilerApi& api, std::vector<std::string> options);

  /// The compiler's name and version, and the options.
  std::string identity() const;

  /// The error of a failed build holds its log.
  Output compile(const std::string& source) const;

 private:
  void check(Status status, const char* action) const;

  CompilerApi api_;
  std::vector<std::string> options_;
};

}  // namespace treadle::gpu::cuda_like
