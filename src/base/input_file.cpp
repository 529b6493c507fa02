#include "base/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

namespace treadle {

InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), file_(path_ == "-" ? ::dup(STDIN_FILENO) : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) fail_with_errno("open", path_);
  if (struct stat status{}; ::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    // Whoever had standard input before may have read some of it.
    size_ = std::max<std::int64_t>(0, status.st_size - ::lseek(file_.get(), 0, SEEK_CUR));
  }
}

bool InputFile::append_to(std::string& bytes) {
  std::array<char, 1U << 15U> piece;
  while (file_) {
    const ssize_t count = ::read(file_.get(), piece.data(), piece.size());
    if (count > 0) {
      bytes.append(piece.data(), static_cast<std::size_t>(count));
      return true;
    }
    if (count < 0 && errno != EINTR) fail_with_errno("read", path_);
    // A terminal would wait for more after its end.
    if (count == 0) file_ = FileDescriptor();
  }
  return false;
}

}  // namespace treadle
