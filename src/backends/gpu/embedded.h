#pragma once

#include <span>
#include <string_view>

namespace treadle::gpu {

struct EmbeddedFile {
  /// As it is included: "backends/gpu/kernels/dialect.cl".
  std::string_view path;
  std::string_view text;
};

/// All of calls/ and kernels/. cmake/embed.cmake writes the definition.
std::span<const EmbeddedFile> embedded_files();

}  // namespace treadle::gpu
