#include <numeric>

#include "io/fixtures.h"
#include "io/safetensors.h"
#include "support/resource_cap.h"
#include "treadle/files.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"
#include "treadle/program.h"

namespace treadle {
namespace {

using test::throws;
using Named = std::map<std::string, Tensor>;

Tensor counting(const Shape& shape, DType dtype = DType::f32, Device& device = cpu()) {
  std::vector<float> values(shape.count());
  std::iota(values.begin(), values.end(), 0.0F);
  return cast(from_values(values, shape, device), dtype);
}

class SafetensorsWriter : public testing::Test {
 protected:
  void expect_saved(const Named& tensors) const {
    const Named loaded = load_safetensors(path);
    ASSERT_EQ(loaded.size(), tensors.size());
    for (const auto& [name, tensor] : tensors) {
      EXPECT_EQ(to_string(loaded.at(name)), to_string(tensor)) << name;
      EXPECT_TRUE(to_bytes(loaded.at(name)) == to_bytes(tensor)) << name;
    }
  }

  test::ScratchFolder folder;
  std::filesystem::path path = folder / "model.safetensors";
};

TEST_F(SafetensorsWriter, KeepsEveryTypeAlignedWithNoGaps) {
  Named tensors = {{"empty", counting({0, 3})}, {"scalar \"\u00f6\"\n", counting({})}};
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::i8, DType::i32, DType::i64}) {
    tensors.emplace(name(dtype), counting({3, 5}, dtype));
  }
  save_safetensors(path, tensors, {{"key", "value"}});
  expect_saved(tensors);

  const TensorFile file = open_safetensors(path);
  std::int64_t end = file.tensors().front().offset;
  for (const TensorInfo& info : file.tensors()) {
    EXPECT_EQ(info.offset, end) << info.name;
    EXPECT_EQ(info.offset % block_bytes(*info.dtype), 0) << info.name;
    end += info.bytes;
  }
  EXPECT_EQ(std::filesystem::file_size(path), static_cast<std::uintmax_t>(end));
}

TEST_F(SafetensorsWriter, TakesViewsPackedTensorsAndOtherDevicesOfAnySize) {
  const Tensor large = counting({2, 1100, 1000});
  const Named tensors = {{"transposed", transpose(large)},
                         {"long row", reshape(large, {1, -1})},
                         {"stepped", slice(counting({4, 6}), 1, 1, 6, 2)},
                         {"broadcast", broadcast_to(counting({3}), {2, 3})},
                         {"packed", pack(reshape(large, {-1, 1000}))},
                         {"packed batch", pack(large)},
                         {"elsewhere", transpose(counting({2, 3}, DType::bf16, open_device("reference")))}};
  save_safetensors(path, tensors);
  expect_saved(tensors);
}

TEST_F(SafetensorsWriter, ReplacesTheFileThatItsTensorsAreMappedFrom) {
  const Tensor x = counting({300, 200});
  save_safetensors(path, {{"x", x}});
  const Tensor mapped = load_safetensors(path).at("x");
  save_safetensors(path, {{"first", counting({7})}, {"x", transpose(mapped)}});
  expect_saved({{"first", counting({7})}, {"x", transpose(x)}});
  EXPECT_TRUE(to_bytes(mapped) == to_bytes(x));
}

TEST_F(SafetensorsWriter, RefusesWhatTheFormatCannotHoldAndLeavesTheOldFile) {
  const Tensor x = counting({32});
  save_safetensors(path, {{"old", x}});
  const auto save = [&](const std::string& name, const Tensor& tensor) { save_safetensors(path, {{name, tensor}}); };
  EXPECT_TRUE(throws<TypeError>([&] { save("up", quantize(x, DType::q8_0)); }, {"up", "q8_0[32]", "cast()"}));
  EXPECT_TRUE(throws<ValueError>([&] { save("__metadata__", x); }, {"__metadata__", "reserved"}));
  EXPECT_TRUE(throws<ValueError>([&] { save("up", {}); }, {"up", "no tensor"}));
  EXPECT_TRUE(throws<ValueError>([&] { save("\xff", x); }, {"UTF-8"}));
  EXPECT_TRUE(throws<ValueError>([&] { save_safetensors(path, {}, {{"key", "\xc3"}}); }, {"UTF-8"}));
  EXPECT_TRUE(throws<FileError>([&] { save_safetensors(folder / "missing/model.safetensors", {}); }, {"missing"}));
  const auto saving = [&](const Tensor& traced) {
    save("up", traced);
    return traced;
  };
  EXPECT_TRUE(throws<ValueError>([&] { compile(saving, x); }, {"up", "traced"}));
  expect_saved({{"old", x}});
  EXPECT_EQ(folder.names(), std::vector<std::string>{"model.safetensors"});
}

TEST_F(SafetensorsWriter, RefusesViewsWhoseBytesCannotBeCounted) {
  const test::ResourceCap cap;
  Named views;
  for (int i = 0; i < 32; ++i) views[std::to_string(i)] = broadcast_to(counting({1}), {1 << 28, 1 << 28});
  EXPECT_TRUE(throws<LimitError>([&] { save_safetensors(path, views); }, {"no file can hold"}));
  EXPECT_TRUE(folder.names().empty());
}

TEST_F(SafetensorsWriter, RefusesAHeaderPastTheFormatsLimit) {
  const test::ResourceCap cap(1 << 30);
  const std::string text(100'000'000, 'a');  // NOLINT(bugprone-string-constructor): that is the limit.
  EXPECT_TRUE(throws<LimitError>([&] { save_safetensors(path, {}, {{"key", text}}); }, {"header"}));
  EXPECT_TRUE(folder.names().empty());
}

}  // namespace
}  // namespace treadle
