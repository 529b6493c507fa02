#pragma once

#include <filesystem>

#include "base/file_descriptor.h"
#include "base/heartbeat.h"

namespace treadle {

/// An exclusive flock() on a file, which is made if need be. It ends with this object, or with the process.
class FileLock {
 public:
  /// Waits for the holder, if there is one, and logs that it does. Throws FileError.
  explicit FileLock(const std::filesystem::path& path, const Heartbeat& heartbeat = {});

 private:
  FileDescriptor file_;
};

}  // namespace treadle
