#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_lock.h"

namespace treadle::hub {

/// One file of a repository at one commit. Each name has been checked to be safe in a path.
struct FileVersion {
  std::string name;
  std::string commit;
  std::string etag;
  std::int64_t bytes = 0;
};

/// Whether `text` is made of letters, digits, `-`, `_` and `.`, and starts with neither of `-` and `.`.
bool is_plain_name(std::string_view text);

/// Throws FileError.
void make_folder_for(const std::filesystem::path& file);

/// One repository's part of the cache, in the layout of huggingface_hub:
///
///     models--OWNER--NAME/blobs/ETAG               the content, and ETAG.incomplete until it is whole
///     models--OWNER--NAME/snapshots/COMMIT/FILE    a link to a blob
///     models--OWNER--NAME/.no_exist/COMMIT/FILE    a note that the commit has no such file
///     models--OWNER--NAME/refs/main                the latest commit
///     .locks/models--OWNER--NAME/ETAG.lock
///
/// Whatever changes it throws FileError.
class RepositoryCache {
 public:
  RepositoryCache(const std::filesystem::path& root, std::string_view repository);

  std::optional<std::string> latest_commit() const;
  void set_latest_commit(const std::string& commit) const;
  /// Those that have a snapshot: the latest, and then the others from the last changed to the first.
  std::vector<std::string> commits() const;

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  bool has(const std::string& commit, const std::string& name) const;

  bool is_known_absent(const std::string& commit, const std::string& name) const;
  /// Does nothing if the cache is read-only.
  void note_absent(const std::string& commit, const std::string& name) const;

  /// Must be held while a blob is written or linked.
  FileLock lock(const FileVersion& file, const Heartbeat& heartbeat) const;
  std::filesystem::path blob(const FileVersion& file) const { return folder_ / "blobs" / file.etag; }
  bool has_blob(const FileVersion& file) const;
  /// Puts a whole blob into its snapshot.
  void link(const FileVersion& file) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace treadle::hub
