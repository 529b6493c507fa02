#include "base/files.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file_lock.h"
#include "base/mapped_file.h"
#include "support/errors.h"
#include "support/resource_cap.h"
#include "support/scratch_folder.h"
#include "support/utf16.h"
#include "treadle/error.h"

namespace treadle {
namespace {

using namespace std::string_literals;
using test::ScratchFolder;
using test::throws;
using test::utf16;

std::string decode(const std::string& bytes) { return decode_text(bytes, "notes.txt", LineEnds::keep); }

TEST(ReadFile, GivesEveryByteUpToTheLimit) {
  const ScratchFolder folder;
  const std::string content = "a\0\r\n\xFF"s + std::string(200'000, 'x');
  const auto path = folder.write("data", content);
  EXPECT_EQ(read_file(path, std::ssize(content)), content);
  EXPECT_TRUE(throws<LimitError>([&] { read_file(path, std::ssize(content) - 1); }, {"data", "limit"}));
}

TEST(ReadFile, StopsReadingAnEndlessStream) {
  const test::ResourceCap cap;
  EXPECT_TRUE(throws<LimitError>([] { read_file("/dev/zero", 100'000); }, {"100.0 kB"}));
}

TEST(ReadFile, SaysWhyItCannot) {
  const ScratchFolder folder;
  EXPECT_TRUE(throws<FileError>([&] { read_file(folder / "two\nlines"); }, {"two\\nlines", "no such file"}));
  EXPECT_TRUE(throws<FileError>([&] { read_file(folder.path()); }, {"is a folder"}));
}

TEST(DecodeText, GivesTheSameTextForEachEncoding) {
  const std::string text = "a\u00E9\u20AC\U0001F600\U0010FFFF\n";
  EXPECT_EQ(decode(text), text);
  EXPECT_EQ(decode("\uFEFF" + text), text);
  EXPECT_EQ(decode(utf16(u"\uFEFFa\u00E9\u20AC\U0001F600\U0010FFFF\n", false)), text);
  EXPECT_EQ(decode(utf16(u"\uFEFFa\u00E9\u20AC\U0001F600\U0010FFFF\n", true)), text);
}

TEST(DecodeText, ChangesLineEndsOnlyIfAsked) {
  const std::string text = "a\r\nb\rc\n\r\n\nd";
  EXPECT_EQ(decode(text), text);
  EXPECT_EQ(decode_text(text, "", LineEnds::normalize), "a\nb\nc\n\n\nd");
}

TEST(DecodeText, NamesTheLineOfInvalidUtf8) {
  for (const char* bad :
       {"\xE9 ", "\x80", "\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_TRUE(throws<FormatError>([&] { decode("one\ntwo\n"s + bad); }, {"notes.txt", "line 3", "UTF-8"}));
  }
}

TEST(DecodeText, RefusesBrokenAndUnmarkedWideText) {
  const std::string start = utf16(u"\uFEFFone\n", false);
  for (const std::string& bad : {"x"s, "\0\xD8"s, "\0\xD8x\0"s, "\0\xDC\0\xDC"s}) {
    EXPECT_TRUE(throws<FormatError>([&] { decode(start + bad); }, {"line 2", "UTF-16"}));
  }
  EXPECT_TRUE(throws<FormatError>([] { decode(utf16(u"text", false)); }, {"no byte order mark"}));
  EXPECT_TRUE(throws<FormatError>([] { decode("\xFF\xFE\0\0a\0\0\0"s); }, {"UTF-32"}));
}

TEST(Printable, KeepsAMessageOnOneValidLine) {
  EXPECT_EQ(printable("caf\u00E9\n\x1B[0m\xFF"), "caf\u00E9\\n\\x1B[0m\\xFF");
  EXPECT_EQ(printable("a\u20ACbc", 2), "a\u20AC...");
}

TEST(StaysInsideFolder, TakesPlainRelativePathsOnly) {
  for (const char* name : {"a", "a/b.gguf", "..a", "a..b", "a b"}) EXPECT_TRUE(stays_inside_folder(name)) << name;
  for (const char* name : {"", "/a", "..", "../a", "a/../../b", "a/..", "a/", "..\\a", "a\nb"}) {
    EXPECT_FALSE(stays_inside_folder(name)) << name;
  }
}

TEST(MappedFile, StaysReadableAfterEviction) {
  const ScratchFolder folder;
  const MappedFile file(folder.write("data", std::string(10'000, 'x') + "y"));
  file.evict(4097, 1'000'000);
  ASSERT_EQ(file.size(), 10'001);
  EXPECT_EQ(file.bytes().back(), std::byte{'y'});
  EXPECT_TRUE(MappedFile(folder.write("empty", "")).bytes().empty());
}

TEST(MappedFile, RefusesWhatIsNoFileWithoutWaiting) {
  const ScratchFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(throws<FileError>([&] { MappedFile(folder / "pipe"); }, {"a pipe"}));
  EXPECT_TRUE(throws<FileError>([&] { const MappedFile file(folder.path()); }, {"a folder"}));
}

TEST(FileLock, KeepsOthersOutWhileItLasts) {
  const ScratchFolder folder;
  const FileDescriptor other(::open(folder.write("lock", "").c_str(), O_RDWR));
  {
    const FileLock lock(folder / "lock");
    EXPECT_NE(::flock(other.get(), LOCK_EX | LOCK_NB), 0);
  }
  EXPECT_EQ(::flock(other.get(), LOCK_EX | LOCK_NB), 0);
}

}  // namespace
}  // namespace treadle
