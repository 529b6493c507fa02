#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace treadle {

/// A regular file, mapped read-only. If it is cut short meanwhile, reading the lost part raises SIGBUS.
class MappedFile {
 public:
  /// Throws FileError.
  explicit MappedFile(std::filesystem::path path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::filesystem::path& path() const { return path_; }
  std::int64_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data_, static_cast<std::size_t>(size_)}; }

  /// Takes the pages that hold a range out of this process's memory. They come back when they are next read.
  void evict(std::int64_t offset, std::int64_t bytes) const;

  /// The one that holds this address, or null. A signal handler may call it.
  static const MappedFile* holding(const void* address) noexcept;

 private:
  std::filesystem::path path_;
  std::byte* data_ = nullptr;
  std::int64_t size_ = 0;
};

}  // namespace treadle
