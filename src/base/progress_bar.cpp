#include "base/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/environment.h"
#include "base/files.h"
#include "base/sizes.h"

namespace treadle {
namespace {

using namespace std::chrono_literals;

constexpr auto kTerminalDelay = 300ms;
constexpr auto kTerminalInterval = 100ms;
constexpr auto kPlainDelay = 2s;
constexpr auto kPlainInterval = 5s;
constexpr int kNarrowestBar = 8;
constexpr int kWidestBar = 30;

/// A pipe's is not, until it ends.
bool is_total_known(const Progress& progress) { return progress.total >= 0; }

double fraction_done(const Progress& progress) {
  if (progress.total <= 0) return 1;
  return std::clamp(static_cast<double>(progress.done) / static_cast<double>(progress.total), 0.0, 1.0);
}

/// Such as "45% 121.0 MB of 269.1 MB, 30.2 MB/s, 5 s left".
std::string format_figures(const Progress& progress, double per_second) {
  const bool in_bytes = progress.unit == ProgressUnit::bytes;
  const auto amount = [&](std::int64_t count) { return in_bytes ? format_bytes(count) : std::to_string(count); };
  std::string text = amount(progress.done);
  if (is_total_known(progress)) {
    text = fmt::format("{}% {} of {}", static_cast<int>(100 * fraction_done(progress)), text, amount(progress.total));
  }
  if (per_second <= 0) return text;
  if (in_bytes) text += fmt::format(", {}/s", format_bytes(static_cast<std::int64_t>(per_second)));
  if (progress.done < progress.total) {
    text += fmt::format(", {} left", format_duration(static_cast<double>(progress.total - progress.done) / per_second));
  }
  return text;
}

int terminal_columns(std::FILE* stream) {
  winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// At most `columns` wide, since a line that wraps cannot be redrawn. The bar gives way first, then the name.
std::string terminal_line(const Progress& progress, const std::string& figures, int columns) {
  const int room = columns - static_cast<int>(figures.size()) - 1;
  if (room < 8) return figures.substr(0, static_cast<std::size_t>(columns));
  const std::string name = printable(progress.task, static_cast<std::size_t>(room - 3));
  const int width = std::min(room - static_cast<int>(name.size()) - 3, kWidestBar);
  if (width < kNarrowestBar || !is_total_known(progress)) return fmt::format("{} {}", name, figures);
  const std::string filled(static_cast<std::size_t>(fraction_done(progress) * width), '#');
  return fmt::format("{} [{:-<{}}] {}", name, filled, width, figures);
}

}  // namespace

std::string format_duration(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e9)));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

ProgressBar::ProgressBar(std::FILE* stream)
    : stream_(stream), is_terminal_(::isatty(::fileno(stream)) != 0 && environment("TERM") != "dumb") {}

ProgressBar::~ProgressBar() { end_line(); }

void ProgressBar::update(const Progress& progress, Clock::time_point now) {
  if (!is_running_ || progress.task != task_ || progress.done < done_at_start_) {
    end_line();
    task_ = progress.task;
    done_at_start_ = progress.done;
    start_ = now;
    next_draw_ = now + (is_terminal_ ? kTerminalDelay : kPlainDelay);
  }
  is_running_ = progress.done < progress.total || !is_total_known(progress);
  if (now < next_draw_ && (is_running_ || !is_shown_)) return;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const std::string figures = format_figures(progress, static_cast<double>(progress.done - done_at_start_) / seconds);
  const std::string line =
      is_terminal_ ? fmt::format("\r{}\x1B[K", terminal_line(progress, figures, terminal_columns(stream_) - 1))
                   : fmt::format("{}: {}\n", printable(task_), figures);
  std::fputs(line.c_str(), stream_);
  std::fflush(stream_);
  is_shown_ = true;
  next_draw_ = now + (is_terminal_ ? kTerminalInterval : kPlainInterval);
  if (!is_running_) end_line();
}

ProgressCallback ProgressBar::callback() {
  return [this](const Progress& progress) { update(progress); };
}

void ProgressBar::end_line() {
  if (is_shown_ && is_terminal_) std::fputc('\n', stream_);
  is_shown_ = false;
}

}  // namespace treadle
