#pragma once

// Logs go to standard error. TREADLE_LOG chooses the level: debug, info (the default), warning, error or off.

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

namespace treadle {

enum class LogLevel : std::uint8_t { debug, info, warning };

bool log_enabled(LogLevel level);
void log_line(LogLevel level, std::string_view message);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (log_enabled(level)) log_line(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace treadle
