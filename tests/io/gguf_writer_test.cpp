#include "io/gguf_writer.h"

#include <algorithm>
#include <array>

#include "io/fixtures.h"
#include "io/gguf.h"
#include "support/resource_cap.h"

namespace treadle {
namespace {

using test::fixture;
using test::ScratchFolder;
using test::throws;
using Specs = std::vector<GgufTensorSpec>;

/// The bytes of a copy whose data was appended in pieces that ignore the tensors' ends.
std::string rewritten(const GgufFile& source, std::size_t piece) {
  Specs specs;
  std::vector<std::byte> data;
  for (const TensorInfo& info : source.tensors()) {
    specs.push_back({info.name, supported_dtype(info), info.shape});
    std::ranges::copy(stored_data(info), std::back_inserter(data));
  }
  const ScratchFolder folder;
  GgufWriter writer(folder / "out.gguf", source.metadata(), specs);
  for (std::size_t at = 0; at < data.size(); at += piece) {
    writer.append(std::span(data).subspan(at, std::min(piece, data.size() - at)));
  }
  writer.commit();
  EXPECT_EQ(std::filesystem::file_size(folder / "out.gguf"), writer.file_bytes());
  return read_file(folder / "out.gguf");
}

TEST(GgufWriter, WritesTheSameBytesAsTheGgufPackage) {
  for (const char* name : {"sample.gguf", "aligned.gguf"}) {
    for (const std::size_t piece : {1, 7, 100'000}) {
      EXPECT_EQ(rewritten(open_gguf(fixture(name)), piece), read_file(fixture(name))) << name << " " << piece;
    }
  }
}

TEST(GgufWriter, JoinsASplitFile) {
  EXPECT_EQ(rewritten(open_gguf(fixture("split-00002-of-00003.gguf")), 64), read_file(fixture("sample.gguf")));
}

TEST(GgufWriter, EncodesNewValuesAsTheGgufPackageDoes) {
  const GgufFile sample = open_gguf(fixture("sample.gguf"));
  GgufMetadata metadata = sample.metadata();
  metadata.set("test.u16", std::uint16_t{65535});
  metadata.set("test.u32", ~std::uint32_t{0});
  metadata.set("test.i32", INT32_MIN);
  metadata.set("test.u64", ~std::uint64_t{0});
  metadata.set("test.i64", INT64_MIN);
  metadata.set("test.f32", 1e-5F);
  metadata.set("test.f64", 1e300);
  metadata.set("test.bool", true);
  metadata.set("test.string", "caf\u00E9\nau lait");
  metadata.set("test.strings", std::vector<std::string>{"a", "", "\U0001F600"});
  metadata.set("test.integers", std::vector{3, -1, 4});
  metadata.set("test.floats", std::vector{0.5F, -2.0F});
  metadata.set("test.extra", 1);
  EXPECT_EQ(metadata.keys().back(), "test.extra");
  metadata.erase("test.extra");
  EXPECT_EQ(rewritten(GgufFile(sample, metadata), 64), read_file(fixture("sample.gguf")));
}

TEST(GgufWriter, LeavesNoFileUnlessTheDataFitsExactly) {
  const ScratchFolder folder;
  {
    GgufWriter writer(folder / "out.gguf", GgufMetadata(), Specs{{"none", DType::f32, {0}}, {"w", DType::f32, {3}}});
    writer.append(std::array<std::byte, 8>{});
    EXPECT_TRUE(throws<ValueError>([&] { writer.commit(); }, {"tensor w has 8 of its 12 bytes"}));
    EXPECT_TRUE(throws<ValueError>([&] { writer.append(std::array<std::byte, 8>{}); }, {"4 bytes more"}));
  }
  EXPECT_TRUE(folder.names().empty());
}

TEST(GgufWriter, RefusesWhatCannotBeWritten) {
  const test::ResourceCap cap;
  const ScratchFolder folder;
  const auto start = [&](const Specs& specs) { GgufWriter(folder / "out.gguf", GgufMetadata(), specs); };
  EXPECT_TRUE(throws<ValueError>([&] { start({{"w", DType::f32, {1}}, {"w", DType::f32, {1}}}); }, {"twice"}));
  EXPECT_TRUE(throws<ValueError>([&] { start({{std::string(64, 'w'), DType::f32, {1}}}); }, {"63 bytes"}));
  EXPECT_TRUE(throws<ShapeError>([&] { start({{"w", DType::q4_k, {2, 128}}}); }, {"rows of 128"}));
  EXPECT_TRUE(throws<ShapeError>([&] { start({{"w", DType::f32, {1, 1, 1, 1, 1}}}); }, {"[1, 1, 1, 1, 1]"}));
  EXPECT_TRUE(throws<FileError>([&] { start({{"w", DType::f32, {1 << 28, 1 << 28}}}); }, {"needs", "free"}));
  Specs huge;
  for (int i = 0; i < 9; ++i) huge.push_back({std::to_string(i), DType::f32, {1 << 28, 1 << 28}});
  EXPECT_TRUE(throws<LimitError>([&] { start(huge); }, {"too large for one file"}));
  EXPECT_TRUE(folder.names().empty());
}

}  // namespace
}  // namespace treadle
