#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "hub/cache.h"
#include "hub/http.h"
#include "hub/partial_blob.h"
#include "hub/settings.h"

namespace treadle::hub {

/// What the hub says when asked about a file.
struct Lookup {
  /// Nothing if it answered 404.
  std::optional<FileVersion> file;
  /// Whether the hub itself said that the commit lacks the file. A bare 404 may come from a mirror, and may not last.
  bool is_surely_absent = false;
};

/// One repository on the hub. Requests are retried with a growing pause, and then throw NetworkError.
class RemoteRepository {
 public:
  /// Keeps a reference to `settings`.
  RemoteRepository(const Settings& settings, std::string name);

  /// Asks about a file at "main" or at a commit.
  Lookup look_up(const std::string& revision, const std::string& file, bool may_retry = true);

  /// Fills in what `blob` lacks of the file.
  void download(const FileVersion& file, PartialBlob& blob, const ProgressCallback& progress);

  /// The names of all files, to improve a message with. Nothing if the hub does not tell.
  std::optional<std::vector<std::string>> list_files();

 private:
  std::string file_path(const std::string& revision, const std::string& file) const;
  void download_rest(const FileVersion& file, PartialBlob& blob, const ProgressCallback& progress);
  [[noreturn]] void fail_with_status(const Response& response, const std::string& file) const;

  const Settings& settings_;
  std::string name_;
  HttpClient http_;
};

}  // namespace treadle::hub
