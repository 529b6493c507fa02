// A model over several devices, which here compute as the CPU does.

#include "engine/split.h"

#include <gtest/gtest.h>

#include "engine/allocations.h"
#include "engine/random_model.h"
#include "models/weights.h"
#include "support/errors.h"
#include "support/model_runs.h"
#include "support/partial_device.h"

namespace treadle::test {
namespace {

using Counts = std::vector<std::int64_t>;
using Numbers = std::vector<double>;

Checkpoint tied_model(std::string_view family, DType dtype) {
  GgufDraft draft = random_model(family, dtype);
  draft.erase("output.weight");
  return draft.open();
}

class Split : public testing::Test {
 protected:
  PartialDevice a_{{}, cpu(), "a"};
  PartialDevice b_{{}, cpu(), "b"};
  /// Three chunks of 16, of which the last has dead rows.
  std::vector<TokenId> prompt_ = random_tokens(43, 1);
};

TEST_F(Split, DealsLayersByShareAndAtLeastOneEach) {
  EXPECT_EQ(deal_layers(Numbers(32, 1), Numbers{3, 1}, Numbers{0, 0}), (Counts{24, 8}));
  EXPECT_EQ(deal_layers(Numbers(12, 1), Numbers{0.5, 1, 1.5}, Numbers{0, 0, 0}), (Counts{2, 4, 6}));
  EXPECT_EQ(deal_layers(Numbers(4, 1), Numbers{1, 1000, 1}, Numbers{0, 0, 0}), (Counts{1, 2, 1}));
  EXPECT_EQ(deal_layers(Numbers(10, 1), Numbers{1, 1}, Numbers{0, 4}), (Counts{7, 3}));
  EXPECT_EQ(deal_layers(Numbers{1, 1, 1, 1, 1, 5}, Numbers{1, 1}, Numbers{0, 0}), (Counts{5, 1}));
  EXPECT_EQ(deal_layers(Numbers(9, 1), Numbers{1, 1000, 1000}, Numbers{0, 0, 0}), (Counts{1, 4, 4}));
}

TEST_F(Split, GoesByFreeMemoryUnlessSharesAreGiven) {
  const Checkpoint checkpoint = random_model("llama", DType::q4_0, 4).open();
  const auto layers_on_a = [&](const Numbers& shares) {
    return split_layers(checkpoint, Devices({&a_, &b_}, shares), {}, 1).front().layers.stop;
  };
  EXPECT_EQ(layers_on_a({}), 2);
  b_.free_bytes *= 2;
  EXPECT_EQ(layers_on_a({}), 1);
  EXPECT_EQ(layers_on_a({3, 1}), 3);
}

TEST_F(Split, GivesTheBitsOfOneDeviceInEveryWay) {
  for (const Checkpoint& checkpoint :
       {random_model("llama", DType::q4_0).open(), tied_model("gpt2", DType::f16), tied_model("qwen3", DType::q8_0)}) {
    for (const std::int64_t first_wanted : {0, 38}) {
      EngineOptions options{.memory = {.weight_type = DType::q5_0}, .chunk = 16};
      if (checkpoint.find("position_embd.weight") == nullptr) options.memory.weight_type.reset();
      Engine whole(checkpoint, cpu(), options);
      const std::vector<float> expected = logits_of(whole, prompt_, first_wanted);
      for (const Execution execution : {Execution::fused, Execution::unfused, Execution::eager}) {
        options.execution = execution;
        for (const Devices& devices : {Devices({&a_, &b_}), Devices({&a_, &cpu()}), Devices({&cpu(), &b_})}) {
          Engine engine(checkpoint, devices, options);
          EXPECT_EQ(&engine.runner().cache()[0].own.keys.device(), devices.all[0]);
          EXPECT_EQ(&engine.runner().cache()[1].own.values.device(), devices.all[1]);
          EXPECT_TRUE(logits_of(engine, prompt_, first_wanted) == expected) << static_cast<int>(execution);
        }
      }
    }
  }
}

TEST_F(Split, RunsWhatADeviceLacksOnTheCpu) {
  const Checkpoint checkpoint = tied_model("llama", DType::q8_0);
  Engine whole(checkpoint, cpu());
  PartialDevice without_products({"linear", "fused_linear", "take_rows"});
  PartialDevice without_cache({"write_cache", "rope_write_cache", "paged_attention"});
  std::string plans;
  Engine engine(checkpoint, Devices({&without_products, &without_cache}),
                {.chunk = 16, .on_plan = [&](const std::string&, const Program& plan) { plans += plan.describe(); }});
  EXPECT_TRUE(logits_of(engine, prompt_, 38) == logits_of(whole, prompt_, 38));
  EXPECT_NE(plans.find("on cpu, since partial cannot run it"), std::string::npos);
}

TEST_F(Split, AllocatesNothingInAWarmStep) {
  PartialDevice partial({"rope"});
  Engine engine(random_model("llama", DType::q4_0).open(), Devices({&a_, &partial}));
  const SequenceHandle sequence = engine.scheduler().add(random_tokens(1, 1), 0);
  engine.step();
  const std::int64_t before = heap_allocations();
  for (int step = 0; step < 40; ++step) {
    engine.scheduler().append(*sequence, step);
    engine.step();
  }
  EXPECT_EQ(heap_allocations(), before);
  EXPECT_EQ(sequence->pending(), 0);
  EXPECT_EQ(a_.recordings, 1);
}

TEST_F(Split, CountsATiedTableOnEachDeviceThatHoldsIt) {
  const Checkpoint checkpoint = tied_model("llama", DType::f32);
  const std::int64_t parts = loaded_bytes(checkpoint, {}, {0, 1}) + loaded_bytes(checkpoint, {}, {1, 2});
  EXPECT_EQ(parts - loaded_bytes(checkpoint, {}), 131 * 256 * 4);
}

TEST_F(Split, FitsTheContextToEachDeviceOrRefusesBeforeLoading) {
  const Checkpoint checkpoint = random_model("llama", DType::q8_0).open();
  const Devices devices({&a_, &b_});
  // One layer's keys and values, 2 heads of 32, in f16.
  constexpr std::int64_t bytes_per_token = std::int64_t{2} * 2 * 32 * 2;
  b_.free_bytes = split_layers(checkpoint, devices, {}, 512)[1].working_bytes + loaded_bytes(checkpoint, {}, {1, 2}) +
                  500 * bytes_per_token;
  const auto load = [&](std::optional<std::int64_t> context) {
    return Engine(checkpoint, devices, {.memory = {.context = context}}).limits().context;
  };
  EXPECT_TRUE(throws<MemoryError>([&] { load(640); }, {"b, with 1 of the 2 layers", "163.8 kB", "480 would fit"}));
  EXPECT_EQ(a_.allocations + b_.allocations, 0);
  EXPECT_EQ(load({}), 480);
  a_.free_bytes = 1'000'000;
  EXPECT_TRUE(throws<MemoryError>([&] { load({}); }, {"a, with", "the weights need", "1.0 MB"}));
}

TEST_F(Split, ThatMakesNoSenseIsRefused) {
  const Checkpoint checkpoint = random_model("llama", DType::q8_0).open();
  const auto refused = [&](const std::vector<Device*>& all, const Numbers& shares, std::string_view phrase) {
    return throws<ValueError>([&] { const Engine engine(checkpoint, Devices(all, shares)); }, {phrase});
  };
  EXPECT_TRUE(refused({}, {}, "at least one"));
  EXPECT_TRUE(refused({&a_, &a_}, {}, "a is named more than once"));
  EXPECT_TRUE(refused({&a_, &b_}, {1}, "1 for 2"));
  EXPECT_TRUE(refused({&a_, &b_}, {1, -1}, "-1"));
  EXPECT_TRUE(refused({&a_, &b_, &cpu()}, {}, "3 devices are too many for a model of 2 layers"));
}

}  // namespace
}  // namespace treadle::test
