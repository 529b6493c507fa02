#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/environment.h"

namespace treadle {
namespace {

// Kept out of spdlog's registry, which belongs to the host program.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("treadle", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%n: %l: %v");
    const std::string wanted = environment("TREADLE_LOG").value_or("info");
    const spdlog::level::level_enum level = spdlog::level::from_str(wanted);
    if (level == spdlog::level::off && wanted != "off") {
      made.warn("TREADLE_LOG is '{}', not one of debug, info, warning, error, off", wanted);
    } else {
      made.set_level(level);
    }
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(LogLevel level) {
  if (level == LogLevel::debug) return spdlog::level::debug;
  return level == LogLevel::info ? spdlog::level::info : spdlog::level::warn;
}

}  // namespace

bool log_enabled(LogLevel level) { return logger().should_log(to_spdlog(level)); }

void log_line(LogLevel level, std::string_view message) { logger().log(to_spdlog(level), message); }

}  // namespace treadle
