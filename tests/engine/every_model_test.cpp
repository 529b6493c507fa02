// What the engine promises of every kind of state. The same bits in every way of running are in same_bits_test.cpp.

#include <set>
#include <utility>

#include "engine/allocations.h"
#include "engine/failing_device.h"
#include "engine/fixture_models.h"
#include "engine/generation.h"
#include "formats/format.h"
#include "support/errors.h"
#include "support/partial_device.h"

namespace treadle::test {
namespace {

using Tokens = std::vector<TokenId>;

/// A fixture has too few learned positions, so a model of its family with more stands in for it.
Checkpoint open_long(const std::string& name) {
  Checkpoint fixture(small_model(name));
  const Family& family = *fixture.config().family;
  if (family.positions == Positions::learned) return random_model(family.name, DType::f16).open();
  return fixture;
}

class EveryModel : public testing::TestWithParam<std::string> {
 protected:
  /// Three pages, and several chunks.
  static constexpr std::int64_t kLength = 90;

  static EngineOptions options(std::int64_t sequences = 1) {
    return {.memory = {.context = kLength, .sequences = sequences}, .chunk = 8};
  }

  /// From an engine that does nothing else.
  std::vector<float> plain(std::span<const TokenId> tokens, std::int64_t first_wanted) const {
    Engine engine(checkpoint_, cpu(), {.memory = {.context = kLength}});
    return sequence_logits(engine, tokens, first_wanted);
  }

  std::span<const TokenId> first(std::int64_t count) const { return std::span(tokens_).first(count); }

  void go_on(Engine& engine, Sequence& sequence) const {
    for (const TokenId token : std::span(tokens_).subspan(sequence.tokens.size())) {
      engine.scheduler().append(sequence, token);
    }
  }

  Checkpoint checkpoint_ = open_long(GetParam());
  Tokens tokens_ = random_tokens(kLength, 1);
};

TEST_P(EveryModel, HasTheSameBitsAfterAFork) {
  Engine engine(checkpoint_, cpu(), options(2));
  fill_cache_with_nan(engine);
  SequenceHandle parent = start_sequence(engine.scheduler(), first(70), kNoLogits);
  finish(engine, *parent);
  const SequenceHandle child = engine.scheduler().fork(*parent, 75);
  EXPECT_EQ(child->computed, engine.limits().pages[kSlotPool] > 0 ? 0 : 64);
  for (const TokenId token : random_tokens(20, 2)) engine.scheduler().append(*parent, token);
  finish(engine, *parent);
  parent.reset();
  sequence_logits(engine, random_tokens(kLength, 3), kNoLogits);  // overwrites whatever the parent gave back
  go_on(engine, *child);
  EXPECT_TRUE(finish(engine, *child) == plain(tokens_, 75));
}

TEST_P(EveryModel, RepliesInALaterTurnAsInAFirst) {
  Engine engine(checkpoint_, cpu(), options());
  Engine fresh(checkpoint_, cpu(), options());
  fill_cache_with_nan(engine);
  const auto reply = [](Engine& runs, const Tokens& prompt, SequenceHandle& kept) {
    Generation generation(runs.scheduler(), {.prompt = prompt, .max_tokens = 4}, std::nullopt, std::move(kept));
    const std::int64_t reused = generation.sequence().computed;
    std::vector<float> all;
    while (!generation.finish_reason()) {
      if (runs.step().empty()) continue;
      std::ranges::copy(runs.logits(0), std::back_inserter(all));
      generation.accept(runs.logits(0));
    }
    kept = generation.release();
    return std::pair(all, reused);
  };

  SequenceHandle kept;
  reply(engine, random_tokens(63, 4), kept);
  // Each turn's prompt drops so many tokens from the end of the last turn, and adds three.
  for (const int dropped : {0, 2, 0, 60}) {
    const bool has_source = !kept->source.empty();
    Tokens prompt = has_source ? kept->source : kept->tokens;
    prompt.resize(prompt.size() - dropped);
    const std::int64_t common = std::min(std::ssize(prompt), kept->computed);
    prompt.insert(prompt.end(), {7, 8, 9});

    SequenceHandle none;
    const auto [logits, reused] = reply(engine, prompt, kept);
    EXPECT_TRUE(logits == reply(fresh, prompt, none).first) << dropped;
    const bool must_keep = dropped == 0 || (dropped == 2 && engine.limits().pages[kSlotPool] == 0);
    EXPECT_GE(reused, must_keep && !has_source ? common : 0) << dropped;
  }
}

TEST_P(EveryModel, GoesOnAfterAStepThatFailed) {
  FailingDevice device;
  Engine engine(checkpoint_, device, options());
  const SequenceHandle sequence = start_sequence(engine.scheduler(), first(72), 0);
  finish(engine, *sequence);
  go_on(engine, *sequence);
  device.fails_next = true;
  EXPECT_TRUE(throws<DeviceError>([&] { engine.step(); }));
  EXPECT_TRUE(finish(engine, *sequence) == plain(tokens_, 72));
}

TEST_P(EveryModel, HasTheSameBitsWhereverItIsSplit) {
  PartialDevice a({}, cpu(), "a");
  PartialDevice b({}, cpu(), "b");
  const std::vector<float> expected = plain(first(45), 35);
  const std::int64_t layers = checkpoint_.config().layers;
  if (layers == 1) GTEST_SKIP() << "the model has one layer";
  for (std::int64_t cut = 1; cut < layers; ++cut) {
    const std::vector shares{static_cast<double>(cut), static_cast<double>(layers - cut)};
    Engine engine(checkpoint_, Devices({&a, &b}, shares), options());
    EXPECT_TRUE(sequence_logits(engine, first(45), 35) == expected) << "before layer " << cut;
  }
}

TEST_P(EveryModel, AllocatesNothingInAWarmStepAndUploadsLittle) {
  PartialDevice device;
  Engine engine(checkpoint_, device, options(3));
  std::vector<SequenceHandle> sequences;
  for (int seed = 0; seed < 3; ++seed) {
    sequences.push_back(start_sequence(engine.scheduler(), random_tokens(1, seed), 0));
  }
  const auto decode = [&](std::int64_t steps) {
    for (std::int64_t step = 0; step < steps; ++step) {
      for (const SequenceHandle& sequence : sequences) engine.scheduler().append(*sequence, tokens_[step]);
      engine.step();
    }
  };
  engine.step();
  decode(1);
  const std::int64_t allocations = heap_allocations() + device.allocations;
  const std::int64_t uploads = device.uploads;
  decode(4);
  EXPECT_EQ(device.uploads - uploads, 4) << "no page table has changed";
  decode(kLength - 6);
  EXPECT_EQ(heap_allocations() + device.allocations, allocations);
  // Each of three sequences takes two more pages in each of two tables, and its window gives back two at most.
  EXPECT_LE(device.uploads - uploads, kLength - 2 + 3 * (2 * 2 + 2));
  EXPECT_EQ(sequences.back()->computed, kLength);
}

TEST_P(EveryModel, HoldsTheStateThatItsPlanCounts) {
  const Engine engine(checkpoint_, cpu(), options(2));
  std::int64_t bytes = 0;
  for (const Tensor& tensor : cache_tensors(engine)) bytes += stored_bytes(tensor.dtype(), tensor.count());
  EXPECT_GT(bytes, 0);
  EXPECT_EQ(plan_memory(checkpoint_, options(2).memory, options().chunk).cache_bytes, bytes);
}

TEST_P(EveryModel, HasWindowsAndSlotsThatDoNotGrowWithTheContext) {
  const MemoryPlan shorter = plan_memory(checkpoint_, {.context = 320}, 64);
  const MemoryPlan longer = plan_memory(checkpoint_, {.context = 640}, 64);
  for (const Pool pool : kPools) {
    const int growth = pool == kWindowPool || pool == kSlotPool ? 1 : 2;
    EXPECT_EQ(longer.pool_bytes[pool], growth * shorter.pool_bytes[pool]) << "pool " << pool;
  }
  EXPECT_LT(longer.limits.pages[kWindowPool] * kPageTokens, longer.limits.window + 64 + 2 * kPageTokens);

  const MemoryBudget budget{.free_bytes = kWorkingBytes + shorter.weight_bytes + shorter.cache_bytes,
                            .layers = {0, checkpoint_.config().layers}};
  const auto fit = [&] { fit_memory(checkpoint_, {.context = 640}, {&budget, 1}, 64); };
  if (longer.cache_bytes == shorter.cache_bytes) {
    EXPECT_NO_THROW(fit());
  } else {
    EXPECT_TRUE(throws<MemoryError>(fit, {"320 would fit"}));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, EveryModel, testing::ValuesIn(generating_models()), fixture_name);

TEST(EveryFamily, HasAFixtureThatTheseTestsFind) {
  std::set<const Family*> found;
  for (const std::string& name : fixture_models({Structure::decoder, Structure::encoder, Structure::encoder_decoder})) {
    found.insert(Checkpoint(small_model(name)).config().family);
  }
  for (const Family& family : all_families()) EXPECT_TRUE(found.contains(&family)) << family.name;
}

TEST_P(EveryModel, GoesOnWhicheverAllocationFails) {
  const std::vector<float> expected = plain(first(10), 9);
  const auto twice_if_short = [](const auto& action) {
    try {
      action();
    } catch (const MemoryError&) {
      action();
    }
  };
  FailingDevice device;
  std::int64_t succeeding = 0;
  do {
    device.allocations_left = succeeding++;
    std::optional<Engine> engine;
    twice_if_short([&] { engine.emplace(checkpoint_, device, options()); });
    const SequenceHandle sequence = start_sequence(engine->scheduler(), first(10), 9);
    twice_if_short([&] { EXPECT_TRUE(finish(*engine, *sequence) == expected) << "allocation " << succeeding; });
  } while (device.allocations_left < 0);
  EXPECT_GT(succeeding, 2);
}

}  // namespace
}  // namespace treadle::test
