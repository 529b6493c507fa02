#include "hub/partial_blob.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/files.h"
#include "base/mapped_file.h"
#include "base/output_file.h"

namespace treadle::hub {
namespace {

constexpr std::int64_t kHashedAtOnce = 1 << 24;

}  // namespace

PartialBlob::PartialBlob(std::filesystem::path blob, FileVersion file)
    : blob_(std::move(blob)),
      path_(blob_.native() + ".incomplete"),
      file_(std::move(file)),
      checksum_(file_.etag, file_.bytes) {
  make_folder_for(path_);
  descriptor_ = FileDescriptor(::open(path_.c_str(), O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0666));
  if (!descriptor_) fail_with_errno("write", path_);

  const MappedFile earlier(path_);
  if (earlier.size() > file_.bytes) {
    restart();
  } else {
    while (size_ < earlier.size()) {
      const std::int64_t count = std::min(kHashedAtOnce, earlier.size() - size_);
      checksum_.add(earlier.bytes().subspan(static_cast<std::size_t>(size_), static_cast<std::size_t>(count)));
      earlier.evict(size_, count);
      size_ += count;
    }
  }
  require_disk_space(blob_, file_.bytes - size_);
}

void PartialBlob::append(std::string_view piece) {
  const std::span bytes = std::as_bytes(std::span(piece));
  descriptor_.write(bytes, path_);
  checksum_.add(bytes);
  size_ += std::ssize(piece);
}

void PartialBlob::restart() {
  if (::ftruncate(descriptor_.get(), 0) != 0) fail_with_errno("write", path_);
  checksum_ = Checksum(file_.etag, file_.bytes);
  size_ = 0;
}

bool PartialBlob::finish() {
  // Where locks do nothing, as on some network file systems, another process may have appended too.
  if (!checksum_.matches() || ::lseek(descriptor_.get(), 0, SEEK_END) != size_) {
    ::unlink(path_.c_str());
    return false;
  }
  if (::fsync(descriptor_.get()) != 0 || std::rename(path_.c_str(), blob_.c_str()) != 0)
    fail_with_errno("write", blob_);
  return true;
}

}  // namespace treadle::hub
