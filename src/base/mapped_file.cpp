#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/file_descriptor.h"
#include "base/files.h"

namespace treadle {

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const FileDescriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) fail_with_errno("open", path_);
  if (!S_ISREG(status.st_mode)) {
    fail<FileError>("cannot open {}: it is {}, not a file", display_name(path_),
                    S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
  }
  size_ = status.st_size;
  if (size_ == 0) return;
  void* address = ::mmap(nullptr, static_cast<std::size_t>(size_), PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) fail_with_errno("map", path_);
  data_ = static_cast<std::byte*>(address);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) ::munmap(data_, static_cast<std::size_t>(size_));
}

void MappedFile::evict(std::int64_t offset, std::int64_t bytes) const {
  if (offset < 0 || offset >= size_ || bytes <= 0) return;
  // Rounding outwards costs a neighbour one page fault. Rounding inwards would keep a page at each seam for good.
  const std::int64_t lead = offset % ::sysconf(_SC_PAGESIZE);
  ::madvise(data_ + offset - lead, static_cast<std::size_t>(lead + std::min(bytes, size_ - offset)), MADV_DONTNEED);
}

}  // namespace treadle
