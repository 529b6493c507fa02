#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace treadle::gpu {

/// Compiled kernels on disk. Any number of processes can share the folder, and all of it can be deleted at any time.
class KernelCache {
 public:
  /// For the driver with this DriverInfo::identity.
  KernelCache(std::filesystem::path folder, std::string identity)
      : folder_(std::move(folder)), identity_(std::move(identity)) {}

  /// treadle/kernels in $XDG_CACHE_HOME or ~/.cache. Nothing if neither is known.
  static std::optional<std::filesystem::path> default_folder();

  /// Nothing unless there is a whole and undamaged entry for just this source.
  std::optional<std::vector<std::byte>> find(std::string_view source) const;

  /// Throws FileError.
  void store(std::string_view source, std::span<const std::byte> binary) const;

 private:
  std::string key_of(std::string_view source) const;

  std::filesystem::path folder_;
  std::string identity_;
};

}  // namespace treadle::gpu
