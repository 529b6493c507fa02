#include "hub/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/c_locale.h"
#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "hub/cache.h"
#include "hub/hub_name.h"
#include "hub/remote.h"
#include "hub/settings.h"
#include "io/gguf.h"
#include "io/json.h"
#include "io/safetensors.h"

namespace treadle::hub {
namespace {

namespace fs = std::filesystem;

constexpr bool kCanDownload = TREADLE_DOWNLOADS != 0;
constexpr const char* kConfigName = "config.json";
constexpr std::array kOptionalNames{
    "generation_config.json",  "tokenizer.json",     "tokenizer_config.json",
    "special_tokens_map.json", "vocab.txt",          "added_tokens.json",
    "chat_template.jinja",     "chat_template.json", "additional_chat_templates/tool_use.jinja"};
constexpr const char* kModuleListName = "modules.json";
constexpr std::size_t kMostModules = 64;

/// The files that a sentence-transformers module list may need. A module that has no settings has no folder.
std::vector<std::string> module_files(const fs::path& list, ModelFiles needed) {
  std::vector<std::string> files{"sentence_bert_config.json", "config_sentence_transformers.json"};
  const std::vector<JsonValue> modules = JsonValue::read(list).elements();
  if (modules.size() > kMostModules) {
    fail<LimitError>("{} lists {} modules, but the limit is {}", display_name(list), modules.size(), kMostModules);
  }
  for (const JsonValue& module : modules) {
    const auto folder = module.get<std::string>("path");
    if (folder.empty()) continue;
    if (!stays_inside_folder(folder)) module.at("path").fail_expecting("a folder of the model");
    files.push_back(fmt::format("{}/{}", folder, kConfigName));
    const auto type = module.get<std::string>("type");
    if (needed == ModelFiles::all && (type.ends_with(".Dense") || type.ends_with(".LayerNorm"))) {
      files.push_back(fmt::format("{}/{}", folder, kSafetensorsName));
    }
  }
  return files;
}

/// Brings one model into the cache.
class ModelFetcher {
 public:
  ModelFetcher(const Settings& settings, HubName name, ModelFiles needed, const ProgressCallback& progress)
      : settings_(settings),
        name_(std::move(name)),
        needed_(needed),
        progress_(progress),
        cache_(settings.cache, name_.repository) {}

  fs::path resolve() {
    const std::vector<std::string> commits = cache_.commits();
    const auto cached =
        std::ranges::find_if(commits, [&](const std::string& commit) { return !first_uncached(commit); });
    const bool is_cached = cached != commits.end();
    const bool is_offline = settings_.offline || !kCanDownload;
    if (is_offline && !is_cached) {
      fail<NetworkError>("{} of {} is not in the cache {}, and {}",
                         printable(commits.empty() ? main_file() : *first_uncached(commits.front())), name_.repository,
                         display_name(settings_.cache),
                         kCanDownload ? "HF_HUB_OFFLINE forbids downloading it"
                                      : "this treadle cannot download, as it was built with TREADLE_DOWNLOADS=OFF");
    }
#if TREADLE_DOWNLOADS
    if (!is_offline) {
      try {
        return location(update(!is_cached));
      } catch (const Error& error) {
        // The cache may be full, or read-only.
        const bool is_outside = dynamic_cast<const NetworkError*>(&error) || dynamic_cast<const FileError*>(&error);
        if (!is_cached || !is_outside) throw;
        log(LogLevel::warning, "using the cached copy of {}, since {}", name_.repository, error.what());
      }
    }
#endif
    if (*cached != cache_.latest_commit()) {
      log(LogLevel::warning, "using commit {} of {}, since its latest is not in the cache", printable(*cached),
          name_.repository);
    }
    warn_of_unknown_files(*cached);
    return location(*cached);
  }

 private:
  /// Makes a file present in the snapshot if it can, and says whether it is.
  using Obtain = std::function<bool(const std::string& file)>;

  std::string main_file() const {
    if (!name_.file.empty()) return name_.file;
    return needed_ == ModelFiles::adapter ? kAdapterConfigName : kConfigName;
  }

  fs::path location(const std::string& commit) const {
    return name_.file.empty() ? cache_.snapshot(commit) : cache_.snapshot(commit) / name_.file;
  }

  /// Obtains each file that is needed, and stops at the first that is essential and not to be had. Weights come last,
  /// so that a snapshot which has them has the rest too.
  std::optional<std::string> first_missing(const std::string& commit, const Obtain& obtain) const {
    const auto first_of = [&](const std::vector<std::string>& files) {
      const auto missing = std::ranges::find_if_not(files, obtain);
      return missing == files.end() ? std::nullopt : std::optional(*missing);
    };
    if (!name_.file.empty()) return first_of(gguf_part_names(name_.file));
    if (needed_ == ModelFiles::adapter) return first_of({kAdapterConfigName, kAdapterTensorsName});

    if (!obtain(kConfigName)) return kConfigName;
    for (const char* file : kOptionalNames) obtain(file);
    if (obtain(kModuleListName)) {
      for (const std::string& file : module_files(cache_.snapshot(commit) / kModuleListName, needed_)) obtain(file);
    }
    if (needed_ == ModelFiles::without_weights || obtain(kSafetensorsName)) return std::nullopt;
    if (!obtain(kSafetensorsIndexName)) return kSafetensorsName;
    return first_of(safetensors_shard_names(cache_.snapshot(commit) / kSafetensorsIndexName));
  }

  std::optional<std::string> first_uncached(const std::string& commit) const {
    return first_missing(commit, [&](const std::string& file) { return cache_.has(commit, file); });
  }

  /// Another program may have cached the weights and not all that says how to use them.
  void warn_of_unknown_files(const std::string& commit) const {
    if (main_file() != kConfigName) return;
    std::vector<const char*> unknown{kModuleListName, "generation_config.json", "tokenizer_config.json",
                                     "chat_template.jinja"};
    std::erase_if(unknown,
                  [&](const char* file) { return cache_.has(commit, file) || cache_.is_known_absent(commit, file); });
    if (unknown.empty()) return;
    log(LogLevel::warning, "the cache does not tell whether {} has {}, which would change results. Open it once online",
        name_.repository, fmt::join(unknown, " or "));
  }

#if TREADLE_DOWNLOADS
  /// Completes the snapshot of the hub's latest commit, which it returns.
  std::string update(bool may_retry) {
    RemoteRepository remote(settings_, name_.repository);
    if (!name_.file.empty() && !name_.file.ends_with(".gguf")) {
      fail<ValueError>("{} is not the name of a .gguf file.{}", printable(name_.file),
                       suggestions(remote.list_files()));
    }
    const Lookup latest = remote.look_up("main", main_file(), may_retry);
    if (!latest.file) fail_missing(remote, main_file());
    const std::string& commit = latest.file->commit;

    const std::optional<std::string> missing = first_missing(commit, [&](const std::string& file) {
      if (cache_.has(commit, file)) return true;
      if (file != main_file() && cache_.is_known_absent(commit, file)) return false;
      const Lookup found = file == main_file() ? latest : remote.look_up(commit, file);
      if (found.is_surely_absent) cache_.note_absent(commit, file);
      if (found.file) fetch(remote, *found.file);
      return found.file.has_value();
    });
    if (missing) fail_missing(remote, *missing);
    // Only now, so that an update that breaks off leaves the earlier commit in use.
    cache_.set_latest_commit(commit);
    return commit;
  }

  void fetch(RemoteRepository& remote, const FileVersion& file) const {
    if (file.bytes > kMaxJsonBytes && !file.name.ends_with(".safetensors") && !file.name.ends_with(".gguf")) {
      fail<LimitError>("{} of {} has {} bytes, which is larger than the limit of {}", printable(file.name),
                       name_.repository, file.bytes, kMaxJsonBytes);
    }
    const FileLock lock = cache_.lock(file, settings_.heartbeat);
    if (cache_.has(file.commit, file.name)) return;
    const auto download = [&] {
      PartialBlob blob(cache_.blob(file), file);
      remote.download(file, blob, progress_);
      return blob.finish();
    };
    // The second try starts afresh, in case the fault lay in what an earlier run had left.
    if (!cache_.has_blob(file) && !download() && !download()) {
      fail<NetworkError>("{} of {} arrived twice with the wrong checksum. Check HF_ENDPOINT and any proxy.",
                         printable(file.name), name_.repository);
    }
    cache_.link(file);
  }

  [[noreturn]] void fail_missing(RemoteRepository& remote, const std::string& file) const {
    const std::optional<std::vector<std::string>> files = remote.list_files();
    if (!files && file == main_file()) {
      fail<NetworkError>("the hub has no model {} with a file {} (HTTP 404). Check the name.", name_.repository,
                         printable(file));
    }
    fail<NetworkError>("{} has no file {} (HTTP 404).{}{}", name_.repository, printable(file),
                       file == kSafetensorsName || file == kAdapterTensorsName
                           ? " Only safetensors and GGUF weights can be read."
                           : "",
                       suggestions(files));
  }

  /// A sentence that lists the GGUF files, a split one by its first part; or nothing.
  std::string suggestions(const std::optional<std::vector<std::string>>& files) const {
    constexpr std::size_t kMostSuggestions = 30;
    std::string list;
    std::size_t count = 0;
    for (const std::string& file : files.value_or(std::vector<std::string>())) {
      const bool is_later_part =
          file.find("-of-0") != std::string::npos && file.find("-00001-of-") == std::string::npos;
      if (!file.ends_with(".gguf") || is_later_part) continue;
      if (++count > kMostSuggestions) {
        list += ", ...";
        break;
      }
      list += (list.empty() ? "" : ", ") + printable(file);
    }
    return list.empty() ? "" : fmt::format(" Write {}:FILE with one of: {}", name_.repository, list);
  }
#endif

  const Settings& settings_;
  HubName name_;
  ModelFiles needed_;
  const ProgressCallback& progress_;
  RepositoryCache cache_;
};

}  // namespace
}  // namespace treadle::hub

namespace treadle {

std::filesystem::path resolve_model(std::string_view model, ModelFiles needed, const ProgressCallback& progress,
                                    const Heartbeat& heartbeat) {
  std::error_code error;
  if (std::filesystem::exists(model, error)) return model;
  if (error) fail<FileError>("cannot open {}: {}", display_name(model), error_text(error.value()));
  hub::Settings settings = hub::settings_from_environment();
  settings.heartbeat = heartbeat;
  return hub::ModelFetcher(settings, hub::hub_name_of(model, settings.cache), needed, progress).resolve();
}

}  // namespace treadle
