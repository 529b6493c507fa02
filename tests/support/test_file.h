#pragma once

#include <filesystem>

namespace treadle::test {

/// A path under the repository's tests/ folder.
std::filesystem::path test_file(const std::filesystem::path& relative);

}  // namespace treadle::test
