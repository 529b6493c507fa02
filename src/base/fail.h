#pragma once

#include <fmt/core.h>

#include <utility>

#include "treadle/error.h"

namespace treadle {

/// Throws a `Kind` with a formatted message.
template <class Kind, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace treadle
