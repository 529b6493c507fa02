#include "io/gguf.h"

#include <limits>

#include "io/fixtures.h"
#include "io/gguf_format.h"
#include "support/resource_cap.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;
using test::fixture;
using test::throws;

template <class... Numbers>
std::string encode(Numbers... numbers) {
  std::string bytes;
  (gguf::put(bytes, numbers), ...);
  return bytes;
}

std::string text(std::string_view content) { return encode(std::uint64_t{content.size()}).append(content); }

std::string header(std::uint64_t tensors, std::uint64_t keys) { return "GGUF" + encode(3U, tensors, keys); }

std::string matrix(std::string_view name, std::int64_t width, std::int64_t rows, std::uint32_t type,
                   std::int64_t offset) {
  return text(name) + encode(2U, width, rows, type, offset);
}

class Gguf : public testing::Test {
 protected:
  GgufFile open(const std::string& bytes) const { return open_gguf(folder.write("model.gguf", bytes)); }

  /// Opens a header with plenty of data after it.
  template <class Expected = FormatError>
  testing::AssertionResult refuses(const std::string& bytes, std::initializer_list<std::string_view> phrases) const {
    return throws<Expected>([&] { open(bytes + std::string(1024, '\0')); }, phrases);
  }

  fs::path part(int number) const { return folder / fmt::format("split-0000{}-of-00003.gguf", number); }

  void copy_parts() const {
    for (const int number : {1, 2, 3}) fs::copy_file(fixture(part(number).filename().native()), part(number));
  }

  test::ScratchFolder folder;
};

TEST_F(Gguf, ReadsTheTensorsThatTheGgufPackageWrote) {
  test::expect_sample_tensors(open_gguf(fixture("sample.gguf")), "gguf");
  test::expect_sample_tensors(open_gguf(fixture("aligned.gguf")), "gguf");
  test::expect_sample_tensors(open(read_file(fixture("sample.gguf")).replace(4, 1, "\2")), "gguf");
}

TEST_F(Gguf, ReadsEveryTypeOfMetadata) {
  const GgufMetadata metadata = open_gguf(fixture("sample.gguf")).metadata();
  EXPECT_EQ(metadata.keys().front(), "general.architecture");
  EXPECT_EQ(metadata.keys().back(), "test.nested");
  EXPECT_EQ(metadata.get<int>("test.u8"), 255);
  EXPECT_EQ(metadata.get<int>("test.i8"), -128);
  EXPECT_EQ(metadata.get<int>("test.u16"), 65535);
  EXPECT_EQ(metadata.get<float>("test.i16"), -32768);
  EXPECT_EQ(metadata.get<std::int64_t>("test.u32"), 4294967295);
  EXPECT_EQ(metadata.get<int>("test.i32"), std::numeric_limits<int>::min());
  EXPECT_EQ(metadata.get<std::int64_t>("test.i64"), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(to_string(metadata.value("test.u64")), "18446744073709551615");
  EXPECT_EQ(metadata.get<float>("test.f32"), 1e-5F);
  EXPECT_EQ(metadata.get<double>("test.f64"), 1e300);
  EXPECT_TRUE(metadata.get<bool>("test.bool"));
  EXPECT_EQ(metadata.get<std::string>("test.string"), "caf\u00E9\nau lait");
  EXPECT_EQ(metadata.get<std::vector<std::string>>("test.strings"), (std::vector<std::string>{"a", "", "\U0001F600"}));
  EXPECT_EQ(metadata.get<std::vector<int>>("test.integers"), (std::vector{3, -1, 4}));
  EXPECT_EQ(metadata.get<std::vector<float>>("test.floats"), (std::vector{0.5F, -2.0F}));
  EXPECT_EQ(to_string(metadata.value("test.nested")), "[2 x array]");
  EXPECT_EQ(metadata.get_or("test.absent", 7), 7);
}

TEST_F(Gguf, MetadataErrorsNameTheFileAndTheKey) {
  const GgufMetadata metadata = open_gguf(fixture("sample.gguf")).metadata();
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<int>("test.absent"); }, {"sample.gguf: test.absent is missing"}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get_or("test.u32", 0); }, {"test.u32", "32 bits", "4294967295"}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<std::int64_t>("test.u64"); }, {"test.u64"}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<float>("test.f64"); }, {"test.f64"}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<int>("test.string"); }, {"not \"caf\u00E9\\nau lait\""}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<int>("test.integers"); }, {"not [3 x i32]"}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<std::vector<int>>("test.u8"); }, {"must be an array"}));
  EXPECT_TRUE(throws<FormatError>([&] { metadata.get<std::vector<int>>("test.nested"); }, {"element 0"}));
}

TEST_F(Gguf, SaysThatAFileCutAtAnyOffsetIsCutShort) {
  const std::string whole = read_file(fixture("sample.gguf"));
  for (std::size_t size = 1; size < whole.size(); ++size) {
    ASSERT_TRUE(throws<FormatError>([&] { open(whole.substr(0, size)); }, {"model.gguf is cut short", "Download"}))
        << size;
  }
}

TEST_F(Gguf, OpensOrRefusesAFileWithAnyOneByteChanged) {
  const std::string whole = read_file(fixture("sample.gguf"));
  int refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const char* byte : {"\x01", "\x7F", "\xFF"}) {
      try {
        const GgufFile file = open(std::string(whole).replace(at, 1, byte));
        for (const std::string& key : file.metadata().keys()) EXPECT_NE(to_string(file.metadata().value(key)), "");
        for (const TensorInfo& info : file.tensors()) EXPECT_LE(info.offset + info.bytes, std::ssize(whole));
      } catch (const Error& error) {
        EXPECT_EQ(error.what(), printable(error.what(), 10'000));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

TEST_F(Gguf, RefusesOtherVersionsAndByteOrders) {
  EXPECT_TRUE(throws<UnsupportedError>([] { open_gguf(fixture("big_endian.gguf")); }, {"big-endian"}));
  EXPECT_TRUE(refuses<UnsupportedError>("GGUF" + encode(1U), {"version 1"}));
  EXPECT_TRUE(refuses<UnsupportedError>("GGUF" + encode(4U), {"version 4"}));
}

TEST_F(Gguf, AllocatesNothingForEnormousCounts) {
  const test::ResourceCap cap(16 << 20);
  constexpr std::uint64_t kHuge = std::uint64_t{1} << 62;
  EXPECT_TRUE(refuses<LimitError>(header(kHuge, 0), {"4611686018427387904 tensors"}));
  EXPECT_TRUE(refuses<LimitError>(header(0, kHuge), {"4611686018427387904 keys"}));
  EXPECT_TRUE(refuses(header(1 << 20, 0), {"cut short"}));
  EXPECT_TRUE(refuses(header(0, 1) + encode(kHuge), {"the name of a key"}));
  EXPECT_TRUE(refuses(header(0, 1) + text("k") + encode(8U, kHuge), {"inside key k"}));
  for (const std::uint32_t element_type : {4U, 8U, 9U}) {
    EXPECT_TRUE(refuses(header(0, 1) + text("k") + encode(9U, element_type, kHuge), {"inside key k"}));
  }
  std::string nested = header(0, 1) + text("k") + encode(9U);
  for (int i = 0; i < 100'000; ++i) nested += encode(9U, std::uint64_t{1});
  EXPECT_TRUE(refuses<LimitError>(nested, {"key k", "deeper"}));
}

TEST_F(Gguf, RefusesDamagedMetadata) {
  EXPECT_TRUE(refuses(header(0, 2) + text("k") + encode(4U, 1U) + text("k") + encode(4U, 2U), {"key k appears twice"}));
  EXPECT_TRUE(refuses(header(0, 1) + text("k") + encode(13U), {"key k", "value type 13"}));
  for (const std::uint32_t alignment : {0U, 24U}) {
    EXPECT_TRUE(refuses(header(0, 1) + text("general.alignment") + encode(4U, alignment), {"power of two"}));
  }
}

TEST_F(Gguf, RefusesDamagedTensors) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  EXPECT_TRUE(refuses(header(2, 0) + matrix("a", 8, 2, 0, 0) + matrix("b", 8, 1, 0, 32), {"a and b overlap"}));
  EXPECT_TRUE(refuses(header(2, 0) + matrix("a", 8, 1, 0, 0) + matrix("a", 8, 1, 0, 32), {"a appears twice"}));
  EXPECT_TRUE(refuses(header(1, 0) + matrix("a", -8, -1, 0, 0), {"tensor a", "[-1, -8]"}));
  EXPECT_TRUE(refuses(header(1, 0) + matrix("a", kHuge, kHuge, 0, 0), {"impossible shape"}));
  EXPECT_TRUE(refuses(header(1, 0) + matrix("a", 8, 1, 0, -32), {"offset -32"}));
  EXPECT_TRUE(refuses(header(1, 0) + matrix("a", 8, 1, 0, 4), {"not a multiple of 32"}));
  EXPECT_TRUE(refuses(header(1, 0) + matrix("a", 128, 2, 12, 0), {"rows of 128", "Q4_K", "256"}));
  EXPECT_TRUE(refuses(header(1, 0) + text("a") + encode(9U), {"9 axes"}));
}

TEST_F(Gguf, NamesTypesThatItCannotRead) {
  EXPECT_TRUE(refuses<UnsupportedError>(header(1, 0) + matrix("a", 32, 1, 999, 0), {"tensor a", "type id 999"}));
  EXPECT_TRUE(refuses<UnsupportedError>(header(1, 0) + matrix("a", 32, 1, 31, 0), {"31 (Q4_0_4_4)"}));
  const GgufFile file = open_gguf(fixture("foreign_type.gguf"));
  EXPECT_EQ(file.tensor("f32").count(), 6);
  EXPECT_TRUE(throws<UnsupportedError>([&] { file.tensor("f64"); }, {"foreign_type.gguf", "tensor f64", "F64"}));
}

TEST_F(Gguf, OpensASplitFileByAnyPart) {
  copy_parts();
  for (const int number : {1, 2, 3}) {
    const GgufFile file = open_gguf(part(number));
    test::expect_sample_tensors(file, "gguf");
    EXPECT_EQ(file.metadata().get<std::string>("general.architecture"), "llama");
  }
}

TEST_F(Gguf, NamesAPartThatIsMissingOrMisnamed) {
  copy_parts();
  fs::rename(part(3), folder / "renamed.gguf");
  EXPECT_TRUE(throws<FileError>([&] { open_gguf(part(2)); }, {"split-00003-of-00003.gguf is missing"}));
  EXPECT_TRUE(throws<FormatError>([&] { open_gguf(folder / "renamed.gguf"); }, {"one of 3 parts"}));
  fs::copy_file(part(2), part(3));
  EXPECT_TRUE(throws<FormatError>([&] { open_gguf(part(1)); }, {"00003-of-00003.gguf says that it is part 2 of 3"}));
}

TEST_F(Gguf, RefusesPartsThatHoldAnotherCountOfTensors) {
  copy_parts();
  const std::string key = "split.tensors.count";
  std::string bytes = read_file(part(1));
  // The lowest byte of the value, which follows the key and its type.
  ++bytes.at(bytes.find(key) + key.size() + sizeof(std::uint32_t));
  folder.write(part(1).filename().native(), bytes);
  EXPECT_TRUE(throws<FormatError>([&] { open_gguf(part(1)); }, {"do not belong together"}));
}

TEST_F(Gguf, TakesOnlyWellFormedNamesForParts) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(gguf_part_names("q/x-00002-of-00002.gguf"), (Names{"q/x-00001-of-00002.gguf", "q/x-00002-of-00002.gguf"}));
  for (const char* name : {"x.gguf", "x-00003-of-00002.gguf", "x-00000-of-00002.gguf", "x-00001-to-00002.gguf"}) {
    EXPECT_EQ(gguf_part_names(name), Names{name});
  }
}

TEST_F(Gguf, RefusesOnePastEachLimit) {
  const test::ResourceCap cap;
  EXPECT_TRUE(refuses<LimitError>(header(1'048'577, 0), {"1048577 tensors"}));
  EXPECT_TRUE(refuses<LimitError>(header(0, 65'537), {"65537 keys"}));
  EXPECT_TRUE(refuses(header(0, 1) + text(std::string(65'536, 'k')), {"65536 bytes"}));
  EXPECT_TRUE(refuses(header(0, 1) + text("general.alignment") + encode(4U, 1U << 31), {"2^30"}));
  EXPECT_TRUE(refuses(header(1, 0) + matrix("a", (1LL << 56) + 1, 1, 0, 0), {"impossible shape"}));

  const auto nested = [](int depth) {
    std::string bytes = header(0, 1) + text("k") + encode(9U);
    for (int i = 1; i < depth; ++i) bytes += encode(9U, std::uint64_t{1});
    return bytes + encode(4U, std::uint64_t{0});
  };
  EXPECT_NO_THROW(open(nested(8) + std::string(1024, '\0')));
  EXPECT_TRUE(refuses<LimitError>(nested(9), {"deeper"}));
}

}  // namespace
}  // namespace treadle
