#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

#include "base/progress.h"

namespace treadle {

/// Such as "2 min 5 s".
std::string format_duration(double seconds);

/// Shows one task after another: on a terminal as a line that is redrawn, elsewhere as a plain line every few seconds.
/// A task that ends within moments shows nothing.
class ProgressBar {
 public:
  using Clock = std::chrono::steady_clock;

  explicit ProgressBar(std::FILE* stream = stderr);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Ends an unfinished line, so that an error message starts on its own.
  ~ProgressBar();

  void update(const Progress& progress, Clock::time_point now = Clock::now());

  /// Calls update() on this bar, which must outlive it.
  ProgressCallback callback();

 private:
  void end_line();

  std::FILE* stream_;
  bool is_terminal_;
  std::string task_;
  std::int64_t done_at_start_ = 0;
  Clock::time_point start_;
  Clock::time_point next_draw_;
  bool is_running_ = false;
  bool is_shown_ = false;
};

}  // namespace treadle
