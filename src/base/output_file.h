#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/file_descriptor.h"

namespace treadle {

/// A file that appears whole or not at all. Until commit(), whatever is at its path stays untouched.
///
/// The content goes to a file with no name, of which nothing remains however the process ends. On a file system that
/// has no such files it goes to a hidden one, which the destructor removes. Every function throws FileError.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::filesystem::path& path() const { return path_; }

  /// Appends, with no buffering.
  void write(std::span<const std::byte> bytes);

  /// Flushes the content to the disk and gives it its name.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_path_;
  FileDescriptor file_;
};

/// Replaces a file in one step.
void write_file(const std::filesystem::path& path, std::string_view content);

/// Throws FileError if the disk that holds the folder of `path` has fewer than `bytes` free.
void require_disk_space(const std::filesystem::path& path, std::int64_t bytes);

}  // namespace treadle
