#include "backends/plugin/loader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "base/shared_library.h"

namespace treadle::plugin {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPathVariable = "TREADLE_PLUGIN_PATH";

/// Those of the variable, as they are written, and then the installed ones.
std::vector<fs::path> search_path() {
  std::vector<fs::path> folders;
  const std::string given = environment(kPathVariable).value_or("");
  for (std::size_t start = 0; start < given.size();) {
    const std::size_t stop = std::min(given.find(':', start), given.size());
    if (stop > start) folders.emplace_back(given.substr(start, stop - start));
    start = stop + 1;
  }
  if (const fs::path library = own_library_file(); !library.empty()) {
    // It lies in lib, in lib64, or in a folder like lib/x86_64-linux-gnu.
    const fs::path above = library.parent_path().parent_path();
    folders.push_back(above / (above.filename() == "lib" ? "treadle" : "lib/treadle"));
  }
  if (const fs::path program = program_file(); !program.empty()) {
    folders.push_back(program.parent_path().parent_path() / "lib/treadle");
  }
  return folders;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// None if the folder cannot be read.
std::set<fs::path> libraries_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".so" && is_file(entry.path())) files.insert(entry.path());
  }
  return files;
}

fs::path locate(const std::string& file) {
  if (file.find('/') != std::string::npos) {
    if (!is_file(file)) fail<FileError>("there is no plug-in file {}", file);
    return file;
  }
  for (const fs::path& folder : search_path()) {
    if (folder.is_absolute() && is_file(folder / file)) return folder / file;
  }
  fail<FileError>(
      "there is no plug-in '{}' in the folders of {} or among those installed. The working directory is never "
      "searched, so give a path",
      file, kPathVariable);
}

}  // namespace

const BackEnd& Loader::load(const std::string& file) {
  const std::scoped_lock lock(mutex_);
  return add(locate(file));
}

const BackEnd* Loader::find(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (loaded(name) == nullptr) search();
  return loaded(name);
}

std::vector<const BackEnd*> Loader::all() {
  const std::scoped_lock lock(mutex_);
  search();
  std::vector<const BackEnd*> found;
  found.reserve(back_ends_.size());
  for (const BackEnd& back_end : back_ends_) found.push_back(&back_end);
  return found;
}

std::vector<std::string> Loader::refusals() {
  const std::scoped_lock lock(mutex_);
  search();
  return refusals_;
}

const BackEnd* Loader::loaded(std::string_view name) const {
  const auto found = std::ranges::find(back_ends_, name, &BackEnd::name);
  return found == back_ends_.end() ? nullptr : &*found;
}

const BackEnd& Loader::add(const fs::path& file) {
  std::error_code error;
  const std::string path = fs::canonical(file, error);
  if (error) fail<FileError>("the plug-in {} cannot be reached: {}", file.string(), error.message());
  if (const auto known = std::ranges::find(back_ends_, path, &BackEnd::file); known != back_ends_.end()) return *known;

  BackEnd back_end(path);
  const BackEnd* const namesake = loaded(back_end.name);
  if (namesake != nullptr || is_built_in_(back_end.name)) {
    fail<DeviceError>("{} is refused: its name {} is taken by {}", path, back_end.name,
                      namesake != nullptr ? namesake->file : "a back end that is built in");
  }
  return back_ends_.emplace_back(std::move(back_end));
}

void Loader::search() {
  if (std::exchange(has_searched_, true)) return;
  const auto refuse = [&](const std::string& line) {
    if (std::ranges::count(refusals_, line) == 0) refusals_.push_back(line);
  };
  for (const fs::path& folder : search_path()) {
    if (!folder.is_absolute()) {
      refuse(fmt::format("'{}' of {} is not searched: it depends on the working directory", folder.string(),
                         kPathVariable));
      continue;
    }
    for (const fs::path& file : libraries_in(folder)) {
      try {
        add(file);
      } catch (const Error& error) {
        refuse(error.what());
      }
    }
  }
}

}  // namespace treadle::plugin
