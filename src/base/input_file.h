#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/file_descriptor.h"

namespace treadle {

/// A file or pipe that is read once, from front to back. The path "-" means standard input. All of it throws FileError.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  /// How many bytes there were to read when it was opened, which a pipe cannot say.
  std::optional<std::int64_t> size() const { return size_; }

  /// Waits for some more bytes, and appends them. Returns false at the end, and from then on.
  bool append_to(std::string& bytes);

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
  std::optional<std::int64_t> size_;
};

}  // namespace treadle
