// A model split over ranks, against the same model in one engine.

#include <random>
#include <set>

#include "cluster/message.h"
#include "cluster/thread_job.h"
#include "engine/batcher_runs.h"
#include "engine/failing_device.h"
#include "engine/fixture_models.h"
#include "models/adapter.h"
#include "support/errors.h"
#include "support/resource_cap.h"

namespace treadle::test {
namespace {

/// A rank's layers end at each one that no later layer shares, nor any before it.
int most_ranks(const ModelConfig& config) {
  std::int64_t ranks = config.layers;
  for (const LayerState& layer : config.layer_states) {
    if (layer.kind == StateKind::shared) ranks = std::min(ranks, layer.owner + 1);
  }
  return static_cast<int>(ranks);
}

/// Three chunks of 16, of which the last has dead rows: with every row wanted, with a few, and with one.
void expect_same_logits(Engine& split, Engine& whole) {
  const Tokens prompt = random_tokens(43, 1);
  for (const std::int64_t first_wanted : {std::int64_t{0}, std::int64_t{29}, kLastToken}) {
    const std::vector<float> expected = logits_of(whole, prompt, first_wanted);
    ASSERT_FALSE(expected.empty());
    EXPECT_TRUE(logits_of(split, prompt, first_wanted) == expected) << "from " << first_wanted;
  }
}

class EveryDecoder : public testing::TestWithParam<std::string> {};

TEST_P(EveryDecoder, GivesTheSameBitsOnAsManyRanksAsItCanTake) {
  const Checkpoint checkpoint(small_model(GetParam()));
  const EngineOptions options{.chunk = 16};
  const int ranks = most_ranks(checkpoint.config());
  const std::string_view reason = ranks < checkpoint.config().layers ? "share keys and values" : "ranks are too many";
  EXPECT_TRUE(throws<Error>([&] { ThreadJob(alike(ranks + 1, checkpoint, options)).lead(); }, {reason}));
  if (ranks == 1) return;

  Engine whole(checkpoint, cpu(), options);
  ThreadJob job(alike(ranks, checkpoint, options));
  expect_same_logits(*job.lead(), whole);
}

INSTANTIATE_TEST_SUITE_P(Each, EveryDecoder, testing::ValuesIn(generating_models({Structure::decoder})), fixture_name);

class EveryState : public testing::TestWithParam<std::tuple<std::string, int>> {};

TEST_P(EveryState, RequestsThatComeAndGoEachEqualTheirSoloRun) {
  const auto& [name, ranks] = GetParam();
  const Checkpoint checkpoint(small_model(name));
  Engine solo(checkpoint, cpu(), {.memory = {.context = 224}});
  ThreadJob job(
      alike(ranks, checkpoint, {.memory = {.context = 224, .sequences = 8, .cache_tokens = 384}, .chunk = 24}));
  Served served(job.lead(), {.busy_chunk = 16});

  constexpr unsigned count = 16;
  const auto choices = [](unsigned number) { return number % 8 == 2 ? 3 : 1; };
  std::vector<RequestId> ids;
  std::vector<RequestId> doomed;
  for (unsigned number = 0; number < count; ++number) {
    ids.push_back(served.submit(varied_request(number), choices(number)));
    doomed.push_back(served.submit(varied_request(count + number)));
  }
  // Each of these is cancelled a few steps after it starts, and so with a step of its own under way or just back.
  for (std::mt19937 random(1); const RequestId id : doomed) {
    while (!served.records.at(id).started) served.step();
    served.step(static_cast<int>(random() % 12));
    served.cancel(id);
  }
  served.finish();

  for (unsigned number = 0; number < count; ++number) {
    for (int choice = 0; choice < choices(number); ++choice) {
      EXPECT_TRUE(served.records.at(ids[number]).choices[choice] == alone(solo, varied_request(number), choice))
          << number << ", choice " << choice;
    }
  }
  const BatcherStatistics totals = served.batcher.statistics();
  EXPECT_GT(totals.cached_tokens, 0);
  EXPECT_EQ(totals.pauses > 0, solo.limits().cache_tokens.has_value());
  EXPECT_EQ(totals.accepted_guesses > 0, solo.limits().pages[kSlotPool] == 0);
}

INSTANTIATE_TEST_SUITE_P(Each, EveryState,
                         testing::Values(std::tuple("llama", 2), std::tuple("gemma4", 3), std::tuple("mamba", 2),
                                         std::tuple("qwen3_5", 3)));

class Ranks : public testing::Test {
 protected:
  const Checkpoint checkpoint_ = random_model("llama", DType::q4_k, 6).open();
  const EngineOptions options_{.memory = {.context = 128, .sequences = 6}, .chunk = 16};
  const GenerationRequest request_{.prompt = random_tokens(70, 1), .max_tokens = 40, .logprobs = 1};

  /// Expects rank 0 to refuse a job whose second rank differs.
  testing::AssertionResult refuses(const std::function<void(RankSetup&)>& change, std::string_view phrase) const {
    std::vector<RankSetup> setups = alike(2, checkpoint_, options_);
    change(setups[1]);
    return throws<Error>([&] { ThreadJob(setups).lead(); }, {"rank 1", "host1", phrase});
  }
};

TEST_F(Ranks, GiveTheSameBitsHoweverTheyRunAndWhereverTheirMemoryIs) {
  Engine whole(checkpoint_, cpu(), options_);
  // Cached plans refer to their devices.
  static PartialDevice first;
  static PartialDevice second({"rope"});
  for (const Execution execution : {Execution::fused, Execution::unfused, Execution::eager}) {
    EngineOptions options = options_;
    options.execution = execution;
    std::vector<RankSetup> setups(3, {&checkpoint_, options});
    setups[0].devices = first;
    if (execution != Execution::eager) setups[1].devices = second;
    ThreadJob job(setups);
    expect_same_logits(*job.lead(), whole);
  }
}

class CountingDevice final : public conformance::ForwardingDevice {
 public:
  CountingDevice() : ForwardingDevice(cpu()) {}

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return inner().prepare(spec); }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override {
    std::shared_ptr<Buffer> buffer = inner().allocate(bytes, use);
    buffers_.push_back(buffer);
    return buffer;
  }

  double held_bytes() const {
    double bytes = 0;
    for (const std::weak_ptr<Buffer>& buffer : buffers_) {
      if (const auto held = buffer.lock()) bytes += static_cast<double>(held->bytes());
    }
    return bytes;
  }

 private:
  std::vector<std::weak_ptr<Buffer>> buffers_;
};

TEST_F(Ranks, HoldOnlyTheirOwnWeightsAndState) {
  static std::array<CountingDevice, 3> devices;
  // The buffers of a step, which every rank has, are then next to nothing.
  const EngineOptions options{.memory = options_.memory, .chunk = 1};
  const Engine whole(checkpoint_, devices[2], options);
  ThreadJob job({{&checkpoint_, options, Devices({&devices[0]}, {1, 2})},
                 {&checkpoint_, options, Devices({&devices[1]}, {1, 2})}});
  const std::unique_ptr<Engine> engine = job.lead();
  EXPECT_NEAR((devices[0].held_bytes() + devices[1].held_bytes()) / devices[2].held_bytes(), 1, 0.01);
  EXPECT_NEAR(devices[1].held_bytes() / devices[2].held_bytes(), 2.0 / 3, 0.03);
}

TEST_F(Ranks, TakeTheRepliesInGroupsThatFollowEachOther) {
  ThreadJob job(alike(3, checkpoint_, options_));
  Served served(job.lead(), {.speculate = false});
  for (int copy = 0; copy < 6; ++copy) served.submit(request_);
  served.step(20);

  std::set<RequestId> seen;
  for (int step = 0; step < 3; ++step) {
    const std::vector<BatchEvent> events = served.batcher.step();
    EXPECT_EQ(events.size(), 2);
    for (const BatchEvent& event : events) seen.insert(event.request);
  }
  EXPECT_EQ(seen.size(), 6);
  // The last five waited for the first one's prompt, though its last step was still under way.
  EXPECT_EQ(served.batcher.statistics().cached_tokens, 5 * 64);
}

TEST_F(Ranks, StartTheNextSliceOfAPromptBeforeTheLastIsBack) {
  static FailingDevice device;
  std::vector<RankSetup> setups = alike(2, checkpoint_, options_);
  setups[1].devices.all = {&device};
  ThreadJob job(setups);
  const std::unique_ptr<Engine> engine = job.lead();
  const SequenceHandle sequence = engine->scheduler().add(request_.prompt, kLastToken);
  // No step will ever come back, so one that waited for its own answer would throw.
  device.fails_next = true;
  EXPECT_TRUE(engine->step().empty());
  EXPECT_EQ(sequence->computed, 16);
  EXPECT_TRUE(throws<DeviceError>([&] { finish(*engine, *sequence); }, {"rank 1 on host1: it was told to fail"}));
  EXPECT_LE(sequence->computed, 32);
}

TEST_F(Ranks, FailEveryRequestOnceOneOfThemFails) {
  static FailingDevice device;
  std::vector<RankSetup> setups = alike(3, checkpoint_, options_);
  setups[1].devices.all = {&device};
  ThreadJob job(setups);
  Served served(job.lead(), {});
  EXPECT_TRUE(served.serve(request_).choices.front().reason);

  device.fails_next = true;
  for (int copy = 0; copy < 9; ++copy) served.submit(request_);
  served.finish();
  for (RequestId id = 2; id <= 10; ++id) {
    const std::exception_ptr error = served.records.at(id).error;
    ASSERT_TRUE(error) << id;
    EXPECT_TRUE(throws<DeviceError>([&] { std::rethrow_exception(error); }, {"rank 1 on host1: it was told to fail"}));
  }
}

TEST_F(Ranks, MustHaveTheSameModelAndOptions) {
  GgufDraft draft = random_model("llama", DType::q4_k, 6);
  std::swap(draft.tensors[3].first, std::ranges::find_if(draft.tensors.rbegin(), draft.tensors.rend(), [&](auto& each) {
                                      return each.second.shape() == draft.tensors[3].second.shape();
                                    })->first);
  const Checkpoint other = draft.open();
  EXPECT_TRUE(refuses([&](RankSetup& rank) { rank.checkpoint = &other; }, "has the model"));
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.options.memory.kv_type = DType::f32; },
                      "has --kv-type f32, but rank 0 has --kv-type f16"));
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.options.memory.weight_type = DType::f32; }, "--quantize f32"));
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.options.memory.context.reset(); }, "no --context"));
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.devices.shares = {1, 2}; }, "--split 1,2"));
}

TEST_F(Ranks, NameTheOneThatCannotLoad) {
  static PartialDevice small;
  small.free_bytes = 1000;
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.devices.all = {&small}; }, "the weights need"));
  static FailingDevice failing;
  failing.fails_next = true;
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.devices.all = {&failing}; }, "told to fail"));
  EXPECT_TRUE(refuses([](RankSetup& rank) { rank.devices.all = {&small, &failing}; }, "one device"));
}

TEST_F(Ranks, RefuseAnEncoderAndTheWrongNumberOfShares) {
  const Checkpoint t5(small_model("t5/gated"));
  EXPECT_TRUE(throws<UnsupportedError>([&] { ThreadJob(alike(2, t5)).lead(); }, {"t5", "only a decoder"}));
  std::vector<RankSetup> setups = alike(3, checkpoint_);
  setups.pop_back();
  EXPECT_TRUE(throws<ValueError>([&] { ThreadJob(setups).lead(); }, {"one share for each rank", "3 for 2"}));
}

Checkpoint adapted(const std::string& model, const std::string& adapter) {
  Checkpoint checkpoint(small_model(model));
  checkpoint.adapt(std::make_shared<Adapter>(Adapter::load(checkpoint, small_model("adapters") / adapter)));
  return checkpoint;
}

TEST(AdaptedRanks, GiveTheSameBits) {
  for (const auto& [model, adapter] : {std::pair("gemma2", "tied-tables"),
                                       {"gemma2", "saved-modules"},
                                       {"gemma4", "gemma4"},
                                       {"qwen3_5", "qwen3_5"}}) {
    const Checkpoint checkpoint = adapted(model, adapter);
    Engine whole(checkpoint, cpu(), {.chunk = 16});
    ThreadJob job(alike(2, checkpoint, {.chunk = 16}));
    expect_same_logits(*job.lead(), whole);
  }
}

TEST(AdaptedRanks, MustHaveTheSameAdapter) {
  const Checkpoint own = adapted("gemma2", "gemma2");
  for (const Checkpoint& other : {Checkpoint(small_model("gemma2")), adapted("gemma2", "saved-modules")}) {
    EXPECT_TRUE(throws<ValueError>([&] { ThreadJob({{&own}, {&other}}).lead(); }, {"but rank 0 has the adapter"}));
  }
}

TEST(Peers, GiveUpOnARankThatIsSilent) {
  const ResourceCap cap;
  Mail mail;
  cluster::Peers first(std::make_unique<MailTransport>(mail, 0, 2), std::chrono::milliseconds(50));
  EXPECT_TRUE(throws<DeviceError>([&] { first.receive(1); }, {"nothing from rank 1 for 0.05 seconds"}));
  const std::scoped_lock lock(mail.mutex);
  EXPECT_GE((mail.queues[{0, 1}].size()), 4) << "it should have sent heartbeats meanwhile";
}

TEST(Peers, RefuseAMessageThatIsTooLong) {
  const ResourceCap cap(cluster::kLongestMessage + ResourceCap::usual_bytes());
  Mail mail;
  cluster::Peers first(std::make_unique<MailTransport>(mail, 0, 2));
  EXPECT_TRUE(throws<LimitError>([&] { first.send(1, cluster::Bytes(cluster::kLongestMessage)); }, {"smaller chunk"}));
}

TEST(Messages, OneThatIsCutShortAnywhereIsRefused) {
  const std::vector<TokenId> tokens{1, 2, 3};
  cluster::Bytes bytes = cluster::Writer().put(tokens).finish();
  EXPECT_EQ(cluster::Reader(bytes).get<std::vector<TokenId>>(), tokens);
  while (!bytes.empty()) {
    bytes.pop_back();
    EXPECT_TRUE(throws<FormatError>([&] { cluster::Reader(bytes).get<std::vector<TokenId>>(); }, {"cut short"}));
  }
}

}  // namespace
}  // namespace treadle::test
