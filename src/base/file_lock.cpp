#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"

namespace treadle {
namespace {

bool lock_if_free(const FileDescriptor& file, const std::filesystem::path& path) {
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP) {
    fail<FileError>(
        "cannot lock {}: its file system gives no locks. Use a folder on another one, or have it mounted with "
        "locks, as by `-o flock` on Lustre",
        display_name(path));
  }
  if (errno != EWOULDBLOCK) fail_with_errno("lock", path);
  return false;
}

void wait_for_lock(const FileDescriptor& file, const std::filesystem::path& path, const Heartbeat& heartbeat) {
  if (lock_if_free(file, path)) return;
  log(LogLevel::info, "waiting for another process to release {}", display_name(path));
  while (!lock_if_free(file, path)) sleep_with(heartbeat, kHeartbeatInterval);
}

bool is_still_at(const FileDescriptor& file, const std::filesystem::path& path) {
  struct stat held{};
  struct stat named{};
  return ::fstat(file.get(), &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path, const Heartbeat& heartbeat) {
  // A holder may delete the file as it lets go, and a lock on a deleted file keeps nobody out.
  while (!file_ || !is_still_at(file_, path)) {
    file_ = FileDescriptor(::open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0664));
    if (!file_) fail_with_errno("lock", path);
    wait_for_lock(file_, path, heartbeat);
  }
}

}  // namespace treadle
