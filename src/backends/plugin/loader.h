#pragma once

#include <deque>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "backends/plugin/back_end.h"

namespace treadle::plugin {

/// The plug-ins of this process. The folders are searched once, and only when what is loaded so far gives no answer.
class Loader {
 public:
  /// No plug-in may have a name that `is_built_in`.
  explicit Loader(bool (*is_built_in)(std::string_view name)) : is_built_in_(is_built_in) {}

  /// As load_plugin().
  const BackEnd& load(const std::string& file);

  /// Null if none has this name.
  const BackEnd* find(std::string_view name);

  std::vector<const BackEnd*> all();

  /// A line for each folder or file that the search has passed over, which says why.
  std::vector<std::string> refusals();

 private:
  const BackEnd* loaded(std::string_view name) const;
  const BackEnd& add(const std::filesystem::path& file);
  void search();

  bool (*is_built_in_)(std::string_view name);
  std::mutex mutex_;
  std::deque<BackEnd> back_ends_;
  std::vector<std::string> refusals_;
  bool has_searched_ = false;
};

}  // namespace treadle::plugin
