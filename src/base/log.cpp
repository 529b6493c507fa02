#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "base/environment.h"
#include "base/log_sink.h"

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

struct Redirection {
  std::mutex mutex;
  LogSink sink;
  /// Nothing while there is no sink. It is read without the mutex.
  std::atomic<std::optional<LogLevel>> least;
};

/// Never destroyed, since what a sink refers to may be gone by the time that the process exits.
Redirection& redirection() {
  static auto* const instance = new Redirection;
  return *instance;
}

}  // namespace

bool log_enabled(LogLevel level) {
  const std::optional<LogLevel> least = redirection().least;
  return least ? level >= *least : logger().should_log(to_spdlog(level));
}

void log_line(LogLevel level, std::string_view message) {
  const std::scoped_lock lock(redirection().mutex);
  if (!log_enabled(level)) return;
  redirection().sink ? redirection().sink(level, message) : logger().log(to_spdlog(level), message);
}

void set_log_sink(LogSink sink, LogLevel least) {
  const std::scoped_lock lock(redirection().mutex);
  redirection().least = sink ? std::optional(least) : std::nullopt;
  std::swap(redirection().sink, sink);
}

}  // namespace treadle
