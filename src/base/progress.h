#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace treadle {

enum class ProgressUnit : std::uint8_t { bytes, items };

/// How far a task has come. Its last report has `done == total`.
struct Progress {
  std::string_view task;
  std::int64_t done = 0;
  std::int64_t total = 0;
  ProgressUnit unit = ProgressUnit::bytes;
};

/// How a library tells of its progress, from one thread at a time. It may be empty. Throwing from it stops the work.
using ProgressCallback = std::function<void(const Progress&)>;

}  // namespace treadle
