#include "base/progress_bar.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file_descriptor.h"
#include "base/files.h"
#include "support/scratch_folder.h"

namespace treadle {
namespace {

using namespace std::chrono_literals;

constexpr ProgressBar::Clock::time_point kStart;

/// Reports 1 MB of 12 each second, up to `seconds`.
void play(std::FILE* stream, std::int64_t seconds) {
  {
    ProgressBar bar(stream);
    bar.update({"quick", 0, 10}, kStart);
    bar.update({"quick", 10, 10}, kStart + 1ms);
    for (std::int64_t i = 0; i <= seconds; ++i) bar.update({"model", i * 1'000'000, 12'000'000}, kStart + i * 1s);
  }
  std::fclose(stream);
}

std::string on_terminal(unsigned short columns, std::int64_t seconds) {
  ::setenv("TERM", "xterm", 1);
  const FileDescriptor screen(::posix_openpt(O_RDWR | O_NOCTTY));
  EXPECT_TRUE(screen && ::grantpt(screen.get()) == 0 && ::unlockpt(screen.get()) == 0);
  const winsize size{.ws_row = 24, .ws_col = columns};
  ::ioctl(screen.get(), TIOCSWINSZ, &size);
  play(::fdopen(::open(::ptsname(screen.get()), O_WRONLY | O_NOCTTY), "w"), seconds);
  std::string shown;
  for (char c = 0; ::read(screen.get(), &c, 1) == 1;) shown += c;
  return shown;
}

TEST(ProgressBar, WritesSparsePlainLinesToAFile) {
  const test::ScratchFolder folder;
  play(std::fopen((folder / "log").c_str(), "w"), 12);
  EXPECT_EQ(read_file(folder / "log"),
            "model: 16% 2.0 MB of 12.0 MB, 1.0 MB/s, 10 s left\n"
            "model: 58% 7.0 MB of 12.0 MB, 1.0 MB/s, 5 s left\n"
            "model: 100% 12.0 MB of 12.0 MB, 1.0 MB/s\n");
}

TEST(ProgressBar, ShowsTheAmountAloneUntilTheTotalIsKnown) {
  const test::ScratchFolder folder;
  std::FILE* const stream = std::fopen((folder / "log").c_str(), "w");
  {
    ProgressBar bar(stream);
    bar.update({"pipe", 0, -1}, kStart);
    bar.update({"pipe", 3'000'000, -1}, kStart + 3s);
    bar.update({"pipe", 4'000'000, 4'000'000}, kStart + 4s);
  }
  std::fclose(stream);
  EXPECT_EQ(read_file(folder / "log"), "pipe: 3.0 MB, 1.0 MB/s\npipe: 100% 4.0 MB of 4.0 MB, 1.0 MB/s\n");
}

TEST(ProgressBar, RedrawsOneLineOnATerminalAndEndsItIfInterrupted) {
  EXPECT_EQ(on_terminal(64, 2),
            "\rmodel [#------------] 8% 1.0 MB of 12.0 MB, 1.0 MB/s, 11 s left\x1B[K"
            "\rmodel [##----------] 16% 2.0 MB of 12.0 MB, 1.0 MB/s, 10 s left\x1B[K\r\n");
}

TEST(ProgressBar, NeverWrapsOnANarrowTerminal) { EXPECT_EQ(on_terminal(10, 1), "\r8% 1.0 MB\x1B[K\r\n"); }

}  // namespace
}  // namespace treadle
