#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

namespace treadle {

/// Owns an open file of the operating system.
class FileDescriptor {
 public:
  /// A negative number stands for no file.
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  /// Writes all of `bytes`. Throws a FileError that names `path`.
  void write(std::span<const std::byte> bytes, const std::filesystem::path& path) const;

 private:
  int number_;
};

/// Throws a FileError such as "cannot open x: no such file or directory", with the reason taken from errno.
[[noreturn]] void fail_with_errno(std::string_view verb, const std::filesystem::path& path);

}  // namespace treadle
