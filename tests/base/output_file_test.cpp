#include "base/output_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/files.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "treadle/error.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;
using test::ScratchFolder;
using test::throws;
using Names = std::vector<std::string>;

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(OutputFile, AppearsOnlyAtCommit) {
  const ScratchFolder folder;
  OutputFile file(folder / "out");
  file.write(bytes_of("one "));
  file.write(bytes_of("two"));
  EXPECT_FALSE(fs::exists(folder / "out"));
  file.commit();
  EXPECT_EQ(read_file(folder / "out"), "one two");
  EXPECT_EQ(folder.names(), Names{"out"});
}

TEST(OutputFile, ReplacesAFileThroughALinkAndKeepsItsPermissions) {
  const ScratchFolder folder;
  fs::permissions(folder.write("out", "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("out", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_EQ(read_file(folder / "out"), "new");
  EXPECT_EQ(fs::status(folder / "out").permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(folder.names(), (Names{"link", "out"}));
}

TEST(OutputFile, LeavesTheOldFileIfAWriteFails) {
  const ScratchFolder folder;
  folder.write("out", "old");
  const auto write_past_limit = [&] {
    const rlimit limit{1000, 1000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
    const bool threw = throws<FileError>([&] { write_file(folder / "out", std::string(2000, 'x')); }, {"cannot write"});
    std::_Exit(threw ? 0 : 1);
  };
  EXPECT_EXIT(write_past_limit(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(read_file(folder / "out"), "old");
  EXPECT_EQ(folder.names(), Names{"out"});
}

TEST(OutputFile, LeavesNothingIfTheProcessIsKilled) {
  const ScratchFolder folder;
  if (!FileDescriptor(::open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600))) {
    GTEST_SKIP() << "the file system of " << folder.path() << " has no unnamed files";
  }
  const auto die_while_writing = [&] {
    OutputFile file(folder / "out");
    file.write(bytes_of("half"));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(folder.names(), Names{});
}

TEST(OutputFile, RefusesAPathThatCannotWorkBeforeAnyWriting) {
  const ScratchFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(throws<FileError>([&] { OutputFile(folder / "pipe"); }, {"a pipe"}));
  EXPECT_TRUE(throws<FileError>([&] { const OutputFile file(folder.path()); }, {"a folder"}));
  EXPECT_TRUE(throws<FileError>([&] { OutputFile(folder / "absent/out"); }, {"absent/out", "no such file or folder"}));
}

TEST(OutputFile, SaysWhenTheDiskIsFull) {
  const FileDescriptor full(::open("/dev/full", O_WRONLY));
  if (!full) GTEST_SKIP() << "there is no /dev/full";
  EXPECT_TRUE(throws<FileError>([&] { full.write(bytes_of("x"), "out.gguf"); }, {"out.gguf", "the disk is full"}));
}

}  // namespace
}  // namespace treadle
