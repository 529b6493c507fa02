// The runtime round a plug-in, on the example's back end with parts of it replaced.

#include <gtest/gtest.h>

#include <filesystem>
#include <map>

#include "backends/plugin/node_view.h"
#include "backends/plugin/plugin_device.h"
#include "base/shared_library.h"
#include "compile/fused_ops.h"
#include "core/counters.h"
#include "core/tensor_data.h"
#include "ops/linear.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/load_plugin.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using X = const Tensor&;

std::filesystem::path built(const char* file) {
  return std::filesystem::path(program_file()).parent_path().parent_path() / file;
}

std::string example_file() { return built("examples/operator_library/mock.so"); }

/// Never destroyed, as the cache of kernels may outlive a test.
Device& open_changed(void (*change)(treadle_plugin& table)) {
  static auto* const back_ends = new std::vector<std::unique_ptr<plugin::BackEnd>>;
  static auto* const devices = new std::vector<std::unique_ptr<Device>>;
  plugin::BackEnd& back_end = *back_ends->emplace_back(std::make_unique<plugin::BackEnd>(example_file()));
  change(back_end.table);
  return *devices->emplace_back(plugin::make_plugin_device(back_end, 0, 1));
}

Device& example() { return open_device(load_plugin(example_file()) + ":0"); }

TEST(Plugin, SeesNestedAttributesAndChoicesByName) {
  const ops::FusedLinear fused{.products = {{.weight = 1}, {2, 3, 4, true, Activation::gelu_tanh, 5, 6}},
                               .normalized = true,
                               .norm = {{ops::NormKind::layer, 0.25F}, 7, 8}};
  const plugin::NodeView view({fused});
  const auto attribute = [&](const char* name) { return *treadle_plugin_find(view.get(), name); };
  const std::map<std::string, int> integers = {
      {"products", 2},        {"products.0.bias", -1}, {"products.1.weight", 2},   {"products.1.scale", 3},
      {"products.1.bias", 4}, {"products.1.up", 5},    {"products.1.residual", 6}, {"normalized", 1},
      {"norm.gain", 7},       {"norm.shift", 8}};
  for (const auto& [name, value] : integers) EXPECT_EQ(attribute(name.c_str()).integer, value) << name;
  EXPECT_STREQ(attribute("products.1.activation").text, "gelu_tanh");
  EXPECT_STREQ(attribute("norm.norm.kind").text, "layer");
  EXPECT_EQ(attribute("norm.norm.epsilon").real, 0.25);
  EXPECT_EQ(treadle_plugin_find(view.get(), "products.2.weight"), nullptr);
}

TEST(Plugin, TakesOnlyTheOperandsThatItDeclares) {
  const Layout dense = dense_layout(DType::f32, {2, 3});
  const Layout transposed{DType::f32, {2, 3}, {1, 2}};
  const Layout packed = packed_layout(DType::f16, {2, 3}, cpu());
  const plugin::OperandRules rules("f32 strided, f16 f32 packed ,f32->f32");
  const auto admits = [&](const std::vector<Layout>& inputs, const Layout& output) {
    return rules.admit({ops::Linear{}, inputs, {output}});
  };
  EXPECT_TRUE(admits({dense, packed}, dense));
  EXPECT_TRUE(admits({transposed, packed, dense}, dense));
  EXPECT_FALSE(admits({dense, dense}, dense));
  EXPECT_FALSE(admits({dense, packed, transposed}, dense));
  EXPECT_FALSE(admits({dense, packed, dense, dense}, dense));
  EXPECT_FALSE(admits({dense, packed}, dense_layout(DType::f16, {2, 3})));
}

TEST(Plugin, PacksIntoItsOwnLayoutOrLeavesAWeightDense) {
  const Tensor floats = pack(counting({3, 32}, example()));
  EXPECT_EQ(floats.data().buffer->bytes(), 16 * 32 * 4);
  EXPECT_EQ(to_floats(floats), to_floats(counting({3, 32})));

  const Tensor blocks = quantize(counting({3, 32}), DType::q8_0);
  const Tensor packed = pack(to(blocks, example()));
  EXPECT_EQ(packed.data().buffer->bytes(), 3 * 34);
  EXPECT_EQ(to_bytes(packed), to_bytes(blocks));
}

TEST(Plugin, ReportsABadIndexFromItsQueueAndGoesOn) {
  const Tensor table = counting({3, 1}, example());
  const auto lookup = [&](X rows) { return take_rows(table, rows); };
  const Tensor rows = indices({3}, example());
  Program program = compile(lookup, rows);
  EXPECT_TRUE(throws<IndexError>([&] { lookup(rows); }, {"mock:0", "out of range"}));
  EXPECT_TRUE(throws<IndexError>([&] { program(rows); }, {"mock:0", "out of range"}));
  EXPECT_EQ(to_floats(program(indices({2}, example()))), Floats{2});
}

TEST(Plugin, ReportsThatMemoryHasRunOutAndGoesOn) {
  EXPECT_TRUE(throws<MemoryError>([] { empty({std::int64_t{1} << 31}, DType::f32, example()); }, {"mock:0"}));
  Device& full = open_changed([](treadle_plugin& table) {
    table.allocate = [](void*, std::int64_t, void**) {
      static constexpr treadle_plugin_error kFull{TREADLE_PLUGIN_OUT_OF_MEMORY, "its own words"};
      return &kFull;
    };
  });
  EXPECT_TRUE(throws<MemoryError>([&] { empty({1}, DType::f32, full); }, {"mock:0", "its own words"}));
  EXPECT_EQ(to_floats(counting({2}, example())), (Floats{0, 1}));
}

int captures = 0;
int replays = 0;
treadle_plugin original;

void count_graphs(treadle_plugin& table) {
  captures = replays = 0;
  original = table;
  table.begin_capture = [](void* device) { return ++captures, original.begin_capture(device); };
  table.replay = [](void* device, void* graph) { return ++replays, original.replay(device, graph); };
}

/// The example uploads the frequencies, which it may not do in a capture.
void expect_right_turns(Device& device) {
  const auto turn = [](X x, X positions) { return rope(x, rope_table(positions, {0.5, 0.25})); };
  const std::array inputs = {counting({1, 1, 4}, device), indices({3}, device)};
  const std::array outputs = {empty({1, 1, 4}, DType::f32, device)};
  Program program = compile(turn, inputs[0], inputs[1]);
  const Floats expected = to_floats(turn(counting({1, 1, 4}), indices({3})));
  const std::int64_t allocated = counters().buffers_allocated;
  for (int run = 0; run < 3; ++run) program.run_into(inputs, outputs);
  EXPECT_EQ(counters().buffers_allocated, allocated);
  const Floats found = to_floats(outputs[0]);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-6);
}

TEST(Plugin, CapturesOnceAndReplays) {
  expect_right_turns(open_changed(count_graphs));
  EXPECT_EQ(captures, 1);
  EXPECT_EQ(replays, 3);
}

TEST(Plugin, DoesWithoutGraphsOnceACaptureHasFailed) {
  Device& device = open_changed([](treadle_plugin& table) {
    count_graphs(table);
    table.end_capture = [](void* handle, void** graph) {
      static constexpr treadle_plugin_error kFailed{TREADLE_PLUGIN_FAILED, "no graph today"};
      original.end_capture(handle, graph);
      original.release_graph(handle, *graph);
      return &kFailed;
    };
  });
  expect_right_turns(device);
  expect_right_turns(device);
  EXPECT_EQ(captures, 1);
  EXPECT_EQ(replays, 0);
}

class Blas : public testing::Test {
 protected:
  void SetUp() override {
    if (!exists(built("lib/treadle/blas.so"))) GTEST_SKIP() << "the build has no BLAS plug-in";
  }

  /// Small whole numbers, whose sums of products are exact in any order.
  static Tensor whole(const Shape& shape, std::uint64_t seed) { return round(noise(shape, seed, cpu(), 4)); }

  static Tensor there(X x) { return to(x, open_device("blas:0", {.threads = 1})); }
};

TEST_F(Blas, MultipliesByAWeightOfEachFloatTypeInSeveralParts) {
  const Tensor x = whole({2, 20, 33}, 1);
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    const Tensor weight = cast(whole({1100, 33}, 2), dtype);
    EXPECT_EQ(to_floats(linear(there(x), pack(there(weight)))), to_floats(linear(x, weight))) << name(dtype);
  }
  EXPECT_TRUE(
      throws<UnsupportedError>([&] { linear(there(whole({31, 99}, 1)), there(whole({99, 99}, 2))); }, {"small"}));
}

TEST_F(Blas, MultipliesTransposedSlicedAndBroadcastMatrices) {
  const auto views = [](std::int64_t rows, std::int64_t columns) {
    return std::array{whole({2, 3, rows, columns}, 1), transpose(whole({2, 3, columns, rows}, 2)),
                      slice(whole({2, 3, rows, columns + 5}, 3), -1, 2, columns + 2),
                      broadcast_to(whole({3, rows, columns}, 4), {2, 3, rows, columns})};
  };
  for (const Tensor& a : views(40, 50)) {
    for (const Tensor& b : views(50, 45)) EXPECT_EQ(to_floats(matmul(there(a), there(b))), to_floats(matmul(a, b)));
  }
}

}  // namespace
}  // namespace treadle::test
