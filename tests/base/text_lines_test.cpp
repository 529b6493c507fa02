#include "base/text_lines.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/utf16.h"

namespace treadle {
namespace {

using namespace std::string_literals;
using test::ScratchFolder;
using test::throws;
using test::utf16;
using Lines = std::vector<std::string>;

Lines lines_of(const std::string& bytes, std::int64_t limit = kDefaultLineLimit) {
  const ScratchFolder folder;
  TextLines reader(folder.write("notes.txt", bytes), limit);
  Lines lines;
  while (const auto line = reader.next()) lines.push_back(*line);
  EXPECT_EQ(reader.number(), std::ssize(lines));
  EXPECT_EQ(reader.progress("").done, std::ssize(bytes));
  EXPECT_EQ(reader.progress("").total, std::ssize(bytes));
  return lines;
}

TEST(TextLines, GivesTheSameLinesHoweverAFileWasSaved) {
  // In UTF-16, the last line has the bytes of LF and CR inside its characters, and across two of them.
  const Lines clean{"", "caf\u00E9 \U0001F600", "", " ", "\u0A0D\u0100\u0D0A\u0A00"};
  for (const auto& [end, wide_end] : {std::pair{"\n"s, u"\n"s}, {"\r\n", u"\r\n"}, {"\r", u"\r"}}) {
    std::string text;
    std::u16string wide = u"\uFEFF";
    for (const std::string& line : clean) text += line + end;
    for (const char16_t* line : {u"", u"caf\u00E9 \U0001F600", u"", u" ", u"\u0A0D\u0100\u0D0A\u0A00"}) {
      wide += line + wide_end;
    }
    for (const std::size_t cut : {std::size_t{0}, end.size()}) {
      text.resize(text.size() - cut);
      wide.resize(wide.size() - cut);
      for (const std::string& bytes : {text, "\uFEFF" + text, utf16(wide, false), utf16(wide, true)}) {
        EXPECT_EQ(lines_of(bytes), clean) << testing::PrintToString(bytes);
      }
    }
  }
}

TEST(TextLines, CountsBlankLinesButNoneAfterTheLastEnd) {
  EXPECT_EQ(lines_of(""), Lines{});
  EXPECT_EQ(lines_of("\uFEFF"), Lines{});
  EXPECT_EQ(lines_of("\xFF\xFE"), Lines{});
  EXPECT_EQ(lines_of("\n"), Lines{""});
  EXPECT_EQ(lines_of("a\r\n\r\n\n"), (Lines{"a", "", ""}));
}

TEST(TextLines, JoinsWhatLiesAcrossTwoReads) {
  // Lines of an odd number of bytes, or of units, put each of them in turn at the end of a read.
  std::string text;
  std::u16string wide = u"\uFEFF";
  for (int i = 0; i < 50'000; ++i) {
    text += "\U0001F600x\r\n";
    wide += u"\U0001F600x\r\n";
  }
  EXPECT_TRUE(lines_of(text) == Lines(50'000, "\U0001F600x"));
  EXPECT_TRUE(lines_of(utf16(wide, true)) == Lines(50'000, "\U0001F600x"));
}

TEST(TextLines, ReportsABadLineAfterThoseBeforeIt) {
  const ScratchFolder folder;
  const std::string wide = utf16(u"\uFEFFone\r\n\r\n", false);
  for (const std::string& bytes : {"one\r\n\r\ncaf\xE9\n"s, "one\n\n\xE2\x82"s, wide + "x", wide + "\0\xD8\n\0"s}) {
    TextLines lines(folder.write("notes.txt", bytes));
    EXPECT_EQ(lines.next(), "one");
    EXPECT_EQ(lines.next(), "");
    EXPECT_TRUE(throws<FormatError>([&] { lines.next(); }, {"notes.txt: line 3 is not valid UTF-"}));
  }
  EXPECT_TRUE(throws<FormatError>([] { lines_of(utf16(u"text", true)); }, {"notes.txt", "no byte order mark"}));
  EXPECT_TRUE(throws<FileError>([&] { TextLines(folder.path()).next(); }, {"is a folder"}));
}

TEST(TextLines, LimitsALineAlikeInEachEncoding) {
  for (const std::string& bytes : {"abcdef\r\n\u20AC\u20ACx"s, utf16(u"\uFEFFabcdef\r\n\u20AC\u20ACx", false)}) {
    EXPECT_EQ(lines_of(bytes, 7).size(), 2U);
    EXPECT_TRUE(throws<LimitError>([&] { lines_of(bytes, 6); }, {"notes.txt: line 2", "limit of 6"}));
  }
}

TEST(TextLines, TellsProgressInBytesOfTheFile) {
  const ScratchFolder folder;
  TextLines lines(folder.write("notes.txt", utf16(u"\uFEFFone\ntwo\n", false)));
  lines.next();
  EXPECT_EQ(lines.progress("").done, 10);
  EXPECT_EQ(lines.progress("").total, 18);
}

TEST(TextLines, DoesNotWaitForAPipeToEnd) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const FileDescriptor reading(ends[0]);
  const FileDescriptor writing(ends[1]);
  const auto send = [&](std::string_view text) { writing.write(std::as_bytes(std::span(text)), "pipe"); };

  TextLines lines("/dev/fd/" + std::to_string(reading.get()), 100);
  send("a\n");
  EXPECT_EQ(lines.next(), "a");
  send("b\r");
  EXPECT_EQ(lines.next(), "b");
  EXPECT_EQ(lines.progress("").total, -1);
  send("\n" + std::string(101, 'x'));
  EXPECT_TRUE(throws<LimitError>([&] { lines.next(); }, {"line 3"}));
}

}  // namespace
}  // namespace treadle
