#include <unistd.h>

#include <cstring>

#include "core/tensor_data.h"
#include "io/fixtures.h"
#include "io/gguf_writer.h"
#include "treadle/treadle.h"

namespace treadle {
namespace {

using test::fixture;
using test::ScratchFolder;
using test::throws;

std::span<const std::byte> bytes_of(const Tensor& tensor) {
  return {tensor.data().address().host(), static_cast<std::size_t>(extent_bytes(tensor.data().layout))};
}

std::int64_t resident_bytes() {
  const std::string pages = read_file("/proc/self/statm");
  return std::stoll(pages.substr(pages.find(' '))) * ::sysconf(_SC_PAGESIZE);
}

TEST(LoadTensors, GivesTensorsThatOutliveTheReader) {
  const JsonValue expected = JsonValue::read(fixture("expected.json"));
  for (const auto& [format, tensors] : {std::pair("gguf", load_gguf(fixture("sample.gguf"))),
                                        std::pair("safetensors", load_safetensors(fixture("sharded")))}) {
    ASSERT_EQ(tensors.size(), expected.at(format).members().size());
    for (const auto& [name, facts] : expected.at(format).members()) {
      const Tensor& tensor = tensors.at(name);
      EXPECT_EQ(tensor.dtype(), parse_dtype(facts.get<std::string>("type")));
      EXPECT_EQ(tensor.shape(), Shape(facts.get<std::vector<std::int64_t>>("shape")));
      EXPECT_EQ(test::hex(bytes_of(tensor)), facts.get<std::string>("hex"));
    }
  }
}

TEST(LoadTensors, RefusesWritesToThem) {
  const Tensor mapped = load_gguf(fixture("sample.gguf")).at("f32");
  EXPECT_TRUE(throws<ValueError>([&] { copy(empty({2, 3}), mapped); }));
}

TEST(LoadTensors, EvictionGivesMemoryBackAndKeepsTheContent) {
  constexpr std::int64_t kBytes = 16 << 20;
  const ScratchFolder folder;
  const std::vector<std::byte> data(kBytes, std::byte{7});
  GgufWriter writer(folder / "big.gguf", GgufMetadata(),
                    std::vector<GgufTensorSpec>{{"first", DType::i8, {kBytes}}, {"second", DType::i8, {kBytes}}});
  writer.append(data);
  writer.append(data);
  writer.commit();

  const Tensor tensor = load_gguf(folder / "big.gguf").at("second");
  ASSERT_EQ(std::memcmp(bytes_of(tensor).data(), data.data(), kBytes), 0);
  const std::int64_t before = resident_bytes();
  tensor.data().buffer->evict(tensor.data().offset, kBytes);
  EXPECT_GT(before - resident_bytes(), kBytes * 3 / 4);
  EXPECT_EQ(std::memcmp(bytes_of(tensor).data(), data.data(), kBytes), 0);
}

TEST(WrongKindOfFile, IsNamedByEveryReader) {
  struct Case {
    std::string content;
    std::string_view what;
    std::string_view advice;
  };
  const std::vector<Case> cases{
      {"", "is empty", "again"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 269060552\n", "Git LFS pointer",
       "git lfs pull"},
      {"\n<!DOCTYPE html>\n<html></html>", "a web page", "/resolve/"},
      {read_file(fixture("zipped.pt")), "PyTorch checkpoint", "safetensors"},
      {read_file(fixture("pickled.pt")), "pickled", "safetensors"},
      {"tjgg\3 and weights", "before GGUF", "Download"},
  };
  const ScratchFolder folder;
  for (const Case& wrong : cases) {
    const auto path = folder.write("model", wrong.content);
    EXPECT_TRUE(throws<FormatError>([&] { load_gguf(path); }, {wrong.what, "not a GGUF file", wrong.advice}));
    EXPECT_TRUE(throws<FormatError>([&] { load_safetensors(path); }, {wrong.what, "not a safetensors", wrong.advice}));
    EXPECT_TRUE(throws<FormatError>([&] { JsonValue::read(path); }, {wrong.what, "not a JSON file", wrong.advice}));
  }
}

TEST(WrongKindOfFile, OneFormatIsNotTakenForAnother) {
  EXPECT_TRUE(
      throws<FormatError>([] { load_gguf(fixture("sample.safetensors")); }, {"is a safetensors file", "folder"}));
  EXPECT_TRUE(throws<FormatError>([] { load_gguf(fixture("expected.json")); }, {"is a JSON file"}));
  EXPECT_TRUE(throws<FormatError>([] { load_safetensors(fixture("sample.gguf")); }, {"is a GGUF file"}));
  const ScratchFolder folder;
  const auto path = folder.write("model", "Entry not found");
  EXPECT_TRUE(throws<FormatError>([&] { load_gguf(path); }, {"not a GGUF file", "Entry not found"}));
  EXPECT_TRUE(throws<FormatError>([&] { load_safetensors(path); }, {"not a safetensors file", "Entry not found"}));
}

}  // namespace
}  // namespace treadle
