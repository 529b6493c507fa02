#include "io/safetensors.h"

#include "core/tensor_data.h"
#include "io/fixtures.h"
#include "io/gguf_format.h"
#include "support/resource_cap.h"
#include "treadle/files.h"
#include "treadle/ops.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;
using test::fixture;
using test::throws;

class Safetensors : public testing::Test {
 protected:
  TensorFile open(std::string_view header, const std::string& data = std::string(64, '\0')) const {
    std::string bytes;
    gguf::put_string(bytes, header);
    return open_safetensors(folder.write("model.safetensors", bytes + data));
  }

  testing::AssertionResult refuses(std::string_view shape, std::string_view offsets, std::string_view phrase) const {
    const std::string header =
        fmt::format(R"({{"w": {{"dtype": "F32", "shape": {}, "data_offsets": {}}}}})", shape, offsets);
    return throws<FormatError>([&] { open(header); }, {"model.safetensors", phrase});
  }

  test::ScratchFolder folder;
};

TEST_F(Safetensors, ReadsWhatTheSafetensorsPackageWrote) {
  test::expect_sample_tensors(open_safetensors(fixture("sample.safetensors")), "safetensors");
}

TEST_F(Safetensors, ReadsShardsByTheirIndexOrFolder) {
  ASSERT_GT(safetensors_shard_names(fixture("sharded") / kSafetensorsIndexName).size(), 1);
  test::expect_sample_tensors(open_safetensors(fixture("sharded")), "safetensors");
  test::expect_sample_tensors(open_safetensors(fixture("sharded") / kSafetensorsIndexName), "safetensors");
}

TEST_F(Safetensors, NamesAShardThatIsMissingOrWrong) {
  fs::copy(fixture("sharded"), folder.path());
  const std::string shard = safetensors_shard_names(folder / kSafetensorsIndexName).back();
  fs::remove(folder / shard);
  EXPECT_TRUE(throws<FileError>([&] { open_safetensors(folder.path()); }, {shard, "is missing"}));
  open("{}", "");
  fs::rename(folder / kSafetensorsName, folder / shard);
  EXPECT_TRUE(throws<FormatError>([&] { open_safetensors(folder.path()); }, {shard, "does not hold it"}));
}

TEST_F(Safetensors, ShardNamesCannotLeaveTheFolder) {
  for (const std::string& name : {std::string("../x.safetensors"), fixture("sample.safetensors").native()}) {
    folder.write(kSafetensorsIndexName, fmt::format(R"({{"weight_map": {{"f32": "{}"}}}})", name));
    EXPECT_TRUE(throws<FormatError>([&] { open_safetensors(folder.path()); }, {"weight_map.f32", "same folder"}));
  }
}

TEST_F(Safetensors, SaysWhatAFolderLacks) {
  EXPECT_TRUE(throws<FileError>([&] { open_safetensors(folder.path()); }, {"neither model.safetensors nor"}));
  fs::copy_file(fixture("zipped.pt"), folder / "pytorch_model.bin");
  EXPECT_TRUE(throws<FileError>([&] { open_safetensors(folder.path()); }, {"PyTorch checkpoint"}));
}

TEST_F(Safetensors, AForeignTypeIsAnErrorOnlyWhenAskedFor) {
  const TensorFile file = open_safetensors(fixture("foreign_types.safetensors"));
  EXPECT_EQ(file.tensors().size(), 5);
  EXPECT_EQ(file.tensor("f32").count(), 6);
  EXPECT_TRUE(throws<UnsupportedError>([&] { file.tensor("torch.bool"); }, {"torch.bool", "BOOL"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { file.tensor("torch.float8_e4m3fn"); }, {"F8_E4M3"}));
  EXPECT_TRUE(throws<FormatError>([&] { file.tensor("absent"); }, {"has no tensor absent"}));
}

TEST_F(Safetensors, GivesAlignedTensorsWhereverTheDataLies) {
  std::string data;
  gguf::put(data, 1.5F);
  std::string header = R"({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}})";
  for (int i = 0; i < 4; ++i, header += ' ') {
    const Tensor tensor = open(header, data).tensor("w");
    const std::byte* first = tensor.data().address().host();
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(first) % alignof(float), 0);
    EXPECT_EQ(*reinterpret_cast<const float*>(first), 1.5F);
    EXPECT_TRUE(tensor.data().buffer->is_read_only());
  }
}

TEST_F(Safetensors, SaysThatAFileCutAtAnyOffsetIsCutShort) {
  const std::string whole = read_file(fixture("sample.safetensors"));
  for (std::size_t size = 1; size < whole.size(); ++size) {
    const fs::path cut = folder.write("cut.safetensors", whole.substr(0, size));
    ASSERT_TRUE(throws<FormatError>([&] { open_safetensors(cut); }, {"cut.safetensors is cut short", "Download"}))
        << size;
  }
}

TEST_F(Safetensors, RefusesDamagedHeaders) {
  const test::ResourceCap cap;
  EXPECT_TRUE(refuses("[2, 3]", "[0, 20]", "has 20 bytes, but F32[2, 3] takes 24"));
  EXPECT_TRUE(refuses("[-2, -3]", "[0, 24]", "w.shape"));
  EXPECT_TRUE(refuses("[4294967296, 4294967296]", "[0, 0]", "w.shape"));
  EXPECT_TRUE(refuses("[1, 1, 1, 1, 1, 1, 1, 1, 1]", "[0, 4]", "at most 8"));
  for (const char* offsets : {"[-4, 0]", "[4, 0]", "[0]", "[9223372036854775803, 9223372036854775807]"}) {
    EXPECT_TRUE(refuses("[1]", offsets, "w.data_offsets"));
  }
  constexpr std::string_view kOverlapping = R"({"a": {"dtype": "I8", "shape": [4], "data_offsets": [0, 4]},
                                                "b": {"dtype": "I8", "shape": [4], "data_offsets": [3, 7]}})";
  EXPECT_TRUE(throws<FormatError>([&] { open(kOverlapping, "1234567"); }, {"a and b overlap"}));
  const fs::path huge = folder.write("huge.safetensors", std::string_view("\xFF\xFF\xFF\xFF\0\0\0\0{}", 10));
  EXPECT_TRUE(throws<LimitError>([&] { open_safetensors(huge); }, {"4.3 GB"}));
}

TEST_F(Safetensors, AllocatesNothingForTheLengthThatAHeaderClaims) {
  const test::ResourceCap cap(16 << 20);
  const auto claim = [&](std::uint64_t length) {
    std::string bytes;
    gguf::put(bytes, length);
    open_safetensors(folder.write("model.safetensors", bytes + "{}"));
  };
  EXPECT_TRUE(throws<FormatError>([&] { claim(100'000'000); }, {"cut short"}));
  EXPECT_TRUE(throws<LimitError>([&] { claim(100'000'001); }, {"limit of 100.0 MB"}));
}

TEST_F(Safetensors, RefusesBytesThatBelongToNoTensor) {
  EXPECT_TRUE(refuses("[15]", "[0, 60]", "4 bytes belong to no tensor"));
  EXPECT_TRUE(refuses("[15]", "[4, 64]", "4 bytes belong to no tensor"));
}

TEST_F(Safetensors, TheIndexSaysWhichCopyOfATensorCounts) {
  save_safetensors(folder / "new", {{"a", full({1}, 2)}});
  save_safetensors(folder / "old", {{"a", full({1}, 1)}, {"b", full({1}, 3)}});
  folder.write(kSafetensorsIndexName, R"({"weight_map": {"a": "new", "b": "old"}})");
  EXPECT_EQ(to_floats(open_safetensors(folder.path()).tensor("a")), std::vector<float>{2});
}

}  // namespace
}  // namespace treadle
