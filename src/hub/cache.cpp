#include "hub/cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <system_error>
#include <utility>

#include "base/c_locale.h"
#include "base/fail.h"
#include "base/file_descriptor.h"
#include "base/files.h"
#include "base/output_file.h"

namespace treadle::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestName = 128;

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

std::string folder_name(std::string_view repository) {
  const std::size_t slash = repository.find('/');
  return fmt::format("models--{}--{}", repository.substr(0, slash), repository.substr(slash + 1));
}

}  // namespace

void make_folder_for(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) {
    fail<FileError>("cannot make the folder {}: {}. Set HF_HOME to a place for downloads.",
                    display_name(file.parent_path()), error_text(error.value()));
  }
}

bool is_plain_name(std::string_view text) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !text.empty() && text.size() <= kLongestName && text[0] != '.' && text[0] != '-' &&
         text.find_first_not_of(kAllowed) == std::string_view::npos;
}

RepositoryCache::RepositoryCache(const fs::path& root, std::string_view repository)
    : folder_(root / folder_name(repository)), locks_(root / ".locks" / folder_name(repository)) {}

std::optional<std::string> RepositoryCache::latest_commit() const {
  const fs::path reference = folder_ / "refs" / "main";
  if (!is_file(reference)) return std::nullopt;
  std::string commit = read_file(reference);
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  return is_plain_name(commit) ? std::optional(commit) : std::nullopt;
}

void RepositoryCache::set_latest_commit(const std::string& commit) const {
  if (latest_commit() == commit) return;
  const fs::path reference = folder_ / "refs" / "main";
  make_folder_for(reference);
  write_file(reference, commit);
}

std::vector<std::string> RepositoryCache::commits() const {
  const std::optional<std::string> latest = latest_commit();
  std::multimap<fs::file_time_type, std::string, std::greater<>> by_age;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / "snapshots", error)) {
    const std::string commit = entry.path().filename();
    by_age.emplace(commit == latest ? fs::file_time_type::max() : entry.last_write_time(error), commit);
  }
  std::vector<std::string> result;
  result.reserve(by_age.size());
  for (const auto& [time, commit] : by_age) result.push_back(commit);
  return result;
}

bool RepositoryCache::has(const std::string& commit, const std::string& name) const {
  return is_file(snapshot(commit) / name);
}

bool RepositoryCache::is_known_absent(const std::string& commit, const std::string& name) const {
  return is_file(folder_ / ".no_exist" / commit / name);
}

void RepositoryCache::note_absent(const std::string& commit, const std::string& name) const {
  const fs::path note = folder_ / ".no_exist" / commit / name;
  std::error_code error;
  fs::create_directories(note.parent_path(), error);
  const FileDescriptor created(::open(note.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0666));
}

FileLock RepositoryCache::lock(const FileVersion& file, const Heartbeat& heartbeat) const {
  const fs::path path = locks_ / (file.etag + ".lock");
  make_folder_for(path);
  try {
    return FileLock(path, heartbeat);
  } catch (const FileError& error) {
    fail<FileError>("{} (HF_HUB_CACHE says where downloads go)", error.what());
  }
}

bool RepositoryCache::has_blob(const FileVersion& file) const {
  std::error_code error;
  return std::cmp_equal(fs::file_size(blob(file), error), file.bytes);
}

void RepositoryCache::link(const FileVersion& file) const {
  if (has(file.commit, file.name)) return;
  const fs::path link = snapshot(file.commit) / file.name;
  make_folder_for(link);
  ::unlink(link.c_str());  // a link whose blob has gone
  if (::symlink(blob(file).lexically_relative(link.parent_path()).c_str(), link.c_str()) == 0) return;
  // On a file system with no links, the snapshot holds the content itself.
  if (std::rename(blob(file).c_str(), link.c_str()) != 0) fail_with_errno("write", link);
}

}  // namespace treadle::hub
