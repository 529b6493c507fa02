#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace treadle::hub {

/// `owner/name`, and the file after the colon if there is one.
struct HubName {
  std::string repository;
  std::string file;
};

/// The hub name in an argument that is no existing path. Throws FileError if it looks like a mistyped path instead.
HubName hub_name_of(std::string_view model, const std::filesystem::path& cache);

}  // namespace treadle::hub
