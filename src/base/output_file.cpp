#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/sizes.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kAnyoneMayWrite = 0666;  // narrowed by the umask

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path hidden_sibling(const fs::path& path) {
  std::random_device random;
  return folder_of(path) / fmt::format(".treadle-{:08x}{:08x}.tmp", random(), random());
}

/// The path through which linkat() reaches an open file that has no name.
std::string proc_path(const FileDescriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

FileDescriptor open_unnamed([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  FileDescriptor file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kAnyoneMayWrite));
  if (file && ::access(proc_path(file).c_str(), F_OK) == 0) return file;
#endif
  return FileDescriptor();
}

bool link_unnamed(const FileDescriptor& file, const fs::path& name) {
  return ::linkat(AT_FDCWD, proc_path(file).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = ::stat(path_.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || !path_.has_filename())) fail_with_errno("write", path_);
  if (exists && !S_ISREG(existing.st_mode)) {
    fail<FileError>("cannot write {}: it is {}, not a file", display_name(path_),
                    S_ISDIR(existing.st_mode) ? "a folder" : "a pipe or a device");
  }
  // A link is written through, as open() would.
  std::error_code error;
  if (exists && fs::is_symlink(path_, error)) {
    if (fs::path target = fs::canonical(path_, error); !error) path_ = std::move(target);
  }

  file_ = open_unnamed(folder_of(path_));
  if (!file_) {
    temporary_path_ = hidden_sibling(path_);
    file_ = FileDescriptor(::open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kAnyoneMayWrite));
    if (!file_) fail_with_errno("write", path_);
  }
  if (exists) ::fchmod(file_.get(), existing.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) { file_.write(bytes, path_); }

void OutputFile::commit() {
  if (::fsync(file_.get()) != 0) fail_with_errno("write", path_);
  // A link cannot replace a file, so one that is in the way takes a link and then a rename.
  if (temporary_path_.empty() && !link_unnamed(file_, path_)) {
    temporary_path_ = hidden_sibling(path_);
    if (!link_unnamed(file_, temporary_path_)) fail_with_errno("write", path_);
  }
  if (!temporary_path_.empty() && std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    fail_with_errno("write", path_);
  }
  temporary_path_.clear();
  file_ = FileDescriptor();

  // The file is whole by now. Syncing its name too is worth a try, but not every file system allows it.
  const FileDescriptor folder(::open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
}

void write_file(const fs::path& path, std::string_view content) {
  OutputFile file(path);
  file.write(std::as_bytes(std::span(content)));
  file.commit();
}

void require_disk_space(const fs::path& path, std::int64_t bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(folder_of(path), error);
  // Some network file systems report no capacity at all.
  if (error || space.capacity == 0 || std::cmp_less_equal(bytes, space.available)) return;
  fail<FileError>("cannot write {}: it needs {}, but the disk has {} free", display_name(path), format_bytes(bytes),
                  format_bytes(static_cast<std::int64_t>(space.available)));
}

}  // namespace treadle
