#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/fail.h"
#include "base/file_descriptor.h"
#include "base/files.h"

namespace treadle {
namespace {

/// For MappedFile::holding(), which can take no lock. A file that finds no room is not known to it.
std::array<std::atomic<const MappedFile*>, 512> mapped_files;

void replace_first(const MappedFile* old, const MappedFile* with) {
  for (std::atomic<const MappedFile*>& slot : mapped_files) {
    if (const MappedFile* expected = old; slot == old && slot.compare_exchange_strong(expected, with)) return;
  }
}

}  // namespace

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
  replace_first(nullptr, this);
}

MappedFile::~MappedFile() {
  if (data_ == nullptr) return;
  replace_first(this, nullptr);
  ::munmap(data_, static_cast<std::size_t>(size_));
}

const MappedFile* MappedFile::holding(const void* address) noexcept {
  const auto* byte = static_cast<const std::byte*>(address);
  for (const MappedFile* file : mapped_files) {
    if (file != nullptr && byte >= file->data_ && byte < file->data_ + file->size_) return file;
  }
  return nullptr;
}

void MappedFile::evict(std::int64_t offset, std::int64_t bytes) const {
  if (offset < 0 || offset >= size_ || bytes <= 0) return;
  // Rounding outwards costs a neighbour one page fault. Rounding inwards would keep a page at each seam for good.
  const std::int64_t lead = offset % ::sysconf(_SC_PAGESIZE);
  ::madvise(data_ + offset - lead, static_cast<std::size_t>(lead + std::min(bytes, size_ - offset)), MADV_DONTNEED);
}

}  // namespace treadle
