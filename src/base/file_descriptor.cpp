#include "base/file_descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/c_locale.h"
#include "base/fail.h"
#include "base/files.h"

namespace treadle {

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) ::close(number_);
}

void FileDescriptor::write(std::span<const std::byte> bytes, const std::filesystem::path& path) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno("write", path);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void fail_with_errno(std::string_view verb, const std::filesystem::path& path) {
  const int code = errno;
  std::string reason = error_text(code);
  if (code == ENOENT) reason = "no such file or folder";
  if (code == EISDIR) reason = "it is a folder, not a file";
  if (code == ENOSPC || code == EDQUOT) reason = "the disk is full. Free some space and try again.";
  fail<FileError>("cannot {} {}: {}", verb, display_name(path), reason);
}

}  // namespace treadle
