// The random adapters of tests/oracles/small_adapters.py, against PEFT in float32.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "io/json.h"
#include "io/safetensors.h"
#include "models/adapter.h"
#include "models/convert.h"
#include "models/weights.h"
#include "support/embedding_runs.h"
#include "support/errors.h"
#include "support/model_cases.h"
#include "support/model_runs.h"
#include "support/scratch_folder.h"
#include "treadle/autograd.h"
#include "treadle/files.h"

namespace treadle::test {
namespace {

namespace fs = std::filesystem;

constexpr float kTolerance = 1e-3F;
/// Where the oracle cuts the prompt in two.
constexpr std::int32_t kSecondSequence = 28;

float largest_of(const std::vector<float>& values) { return distance(values, std::vector<float>(values.size())); }

/// One folder of the oracle's.
struct Case {
  explicit Case(const std::string& name) : folder(small_model("adapters") / name) {}

  /// The model's folder, and its GGUF file if it has one.
  std::vector<fs::path> bases() const {
    return fs::exists(base / "model.gguf") ? std::vector{base, base / "model.gguf"} : std::vector{base};
  }

  Checkpoint adapted(const fs::path& path) const {
    Checkpoint checkpoint(path);
    checkpoint.adapt(std::make_shared<Adapter>(Adapter::load(checkpoint, folder)));
    return checkpoint;
  }

  Checkpoint merged(const fs::path& path, const ScratchFolder& scratch) const {
    Conversion(adapted(path), find_recipe("f32"), scratch / "merged.gguf", "merged").write(cpu());
    return Checkpoint(scratch / "merged.gguf");
  }

  std::vector<TokenId> tokens() const { return tokens_of(expected.at("tokens")); }

  std::vector<float> logits(const Checkpoint& checkpoint, EngineOptions options = {}, Device& device = cpu()) const {
    options.memory.kv_type = DType::f32;
    Engine engine(checkpoint, device, options);
    if (expected.contains("target")) return logits_of(engine, tokens(), tokens_of(expected.at("target")));
    return logits_of(engine, tokens());
  }

  float error(const Checkpoint& checkpoint) const {
    return distance(logits(checkpoint), to_floats(expected.at("logits")));
  }

  fs::path folder;
  fs::path base = small_model(JsonValue::read(folder / kAdapterConfigName).get<std::string>("base_model_name_or_path"));
  std::map<std::string, Tensor> expected = load_safetensors(folder / "expected.safetensors");
};

std::vector<std::string> cases_where(bool (*is_wanted)(const Case&)) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(small_model("adapters"))) {
    if (is_wanted(Case(entry.path().filename()))) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

// ---- Running and merging ----

class Adapted : public testing::TestWithParam<std::string> {
 protected:
  Case case_{GetParam()};
};

TEST_P(Adapted, AgreesWithPeft) {
  for (const fs::path& base : case_.bases()) EXPECT_LT(case_.error(case_.adapted(base)), kTolerance) << base;
}

TEST_P(Adapted, AgreesWithPeftOnceMerged) {
  const ScratchFolder scratch;
  for (const fs::path& base : case_.bases()) EXPECT_LT(case_.error(case_.merged(base, scratch)), kTolerance) << base;
}

TEST_P(Adapted, HasTheSameBitsHoweverItIsRun) {
  const Checkpoint checkpoint = case_.adapted(case_.base);
  const std::vector<float> expected = case_.logits(checkpoint, {}, open_device("cpu", {.threads = 1}));
  EXPECT_EQ(case_.logits(checkpoint, {.chunk = 1}), expected);
  EXPECT_EQ(case_.logits(checkpoint, {.chunk = 13}, open_device("cpu", {.threads = 3})), expected);
  EXPECT_EQ(case_.logits(checkpoint, {.execution = Execution::eager}), expected);
  if (case_.expected.contains("target")) return;

  const std::vector<TokenId> tokens = case_.tokens();
  Engine engine(checkpoint, cpu(), {.memory = {.kv_type = DType::f32, .sequences = 2}, .chunk = 16});
  const SequenceHandle neighbour = engine.scheduler().add(std::span(tokens).last(21), 0);
  EXPECT_EQ(logits_of(engine, tokens), expected);
}

INSTANTIATE_TEST_SUITE_P(Each, Adapted, testing::ValuesIn(cases_where([](const Case& each) {
                           return each.expected.contains("tokens");
                         })),
                         test_name);

TEST(AdaptedRanker, AgreesWithPeftLoadedAndMerged) {
  const Case ranker("bert-ranker");
  const ScratchFolder scratch;
  for (const Checkpoint& checkpoint : {ranker.adapted(ranker.base), ranker.merged(ranker.base, scratch)}) {
    Embedder embedder(checkpoint, cpu(), {.memory = {.context = checkpoint.config().context}}, Pooling::rank);
    const std::vector<float> scores = embed_all(embedder, {recorded_input(ranker.base)}).front();
    EXPECT_LT(distance(scores, to_floats(ranker.expected.at("logits"))), kTolerance);
  }
}

// ---- Training ----

/// A model with a trainable adapter, and the oracle's loss.
class Training {
 public:
  Training(const Case& known, const fs::path& base, Device& device, std::optional<DType> weight_type = {})
      : device_(device), checkpoint_(base) {
    checkpoint_.adapt(std::make_shared<Adapter>(Adapter::load_trainable(checkpoint_, known.folder, device)));
    model_ = load_model(checkpoint_, {std::vector(checkpoint_.config().layers, &device), &device}, weight_type);

    std::vector<TokenId> ids = known.tokens();
    const auto count = static_cast<std::int32_t>(ids.size());
    tokens_ = list(ids);
    std::ranges::rotate(ids, ids.begin() + 1);
    labels_ = list(ids);
    std::vector<std::int32_t> positions;
    std::vector<std::int32_t> sequences;
    for (std::int32_t at = 0; at < count; ++at) {
      positions.push_back(at < kSecondSequence ? at : at - kSecondSequence);
      sequences.push_back(at < kSecondSequence ? 0 : 1);
    }
    packing_ = {list(positions), list(sequences), list({0, kSecondSequence, count})};
  }

  /// The gradients, and then the loss.
  std::vector<Tensor> step() const {
    Tape tape(checkpoint_.adapter()->trainable());
    PackedBatch batch(tokens_, {}, {packing_}, checkpoint_.config().layer_states);
    const Tensor loss = cross_entropy(model_->logits(model_->hidden_states(batch)), labels_);
    std::vector<Tensor> results = tape.gradients(loss);
    results.push_back(loss);
    return results;
  }

  std::vector<Tensor> compiled_step() const {
    return Program([&](std::span<const Tensor>) { return step(); }, {}).run({});
  }

  /// The tolerance is a share of each tensor's largest element.
  void expect_agreement(const std::vector<Tensor>& results, const std::map<std::string, Tensor>& oracle) const {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : checkpoint_.adapter()->named()) names.push_back(name);
    names.emplace_back("loss");
    ASSERT_EQ(names.size(), oracle.size() - oracle.count("tokens") - oracle.count("logits"));
    for (std::size_t at = 0; at < names.size(); ++at) {
      const std::vector<float> expected = to_floats(oracle.at(names[at]));
      EXPECT_LT(distance(to_floats(results.at(at)), expected), kTolerance * largest_of(expected)) << names[at];
    }
  }

 private:
  Tensor list(const std::vector<std::int32_t>& values) const {
    return from_values(values, {std::ssize(values)}, device_);
  }

  Device& device_;
  Checkpoint checkpoint_;
  std::unique_ptr<Model> model_;
  Tensor tokens_;
  Tensor labels_;
  Packing packing_;
};

class Trained : public Adapted {};

TEST_P(Trained, HasPeftsGradients) {
  for (const fs::path& base : case_.bases()) {
    SCOPED_TRACE(base);
    const Training training(case_, base, cpu());
    const std::vector<Tensor> eager = training.step();
    training.expect_agreement(eager, case_.expected);
    const std::vector<Tensor> compiled = training.compiled_step();
    for (std::size_t at = 0; at < eager.size(); ++at) EXPECT_EQ(to_floats(compiled.at(at)), to_floats(eager[at])) << at;
  }
}

TEST_P(Trained, RunsWithTheBitsOfAFrozenOne) {
  for (const fs::path& base : case_.bases()) {
    Checkpoint checkpoint(base);
    checkpoint.adapt(std::make_shared<Adapter>(Adapter::load_trainable(checkpoint, case_.folder, cpu())));
    EXPECT_EQ(case_.logits(checkpoint), case_.logits(case_.adapted(base))) << base;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Trained, testing::ValuesIn(cases_where([](const Case& each) {
                           return each.expected.contains("loss");
                         })),
                         test_name);

TEST(QuantisedBase, PassesPeftsGradientsOn) {
  for (const char* name : {"llama-blocks", "mixtral-blocks"}) {
    SCOPED_TRACE(name);
    const Case known(name);
    const ScratchFolder scratch;
    Recipe recipe = find_recipe("q4_0");
    recipe.pure = true;
    Conversion(Checkpoint(known.base), recipe, scratch / "blocks.gguf", name).write(cpu());
    ASSERT_EQ(Checkpoint(scratch / "blocks.gguf").find("blk.0.attn_q.weight")->dtype, DType::q4_0);
    for (const fs::path& base : {known.base, scratch / "blocks.gguf"}) {
      // q4_0 holds these weights exactly, but the CPU rounds their inputs to 8 bits, and so has an oracle that does.
      const Training exact(known, base, open_device("reference"), DType::q4_0);
      exact.expect_agreement(exact.step(), known.expected);
      for (const std::string& isa : cpu_instruction_sets()) {
        SCOPED_TRACE(isa);
        const Training fast(known, base, open_device("cpu", {.isa = isa}), DType::q4_0);
        fast.expect_agreement(fast.compiled_step(), load_safetensors(known.folder / "rounded.safetensors"));
      }
    }
    EXPECT_LT(known.error(known.merged(scratch / "blocks.gguf", scratch)), kTolerance);
  }
}

// ---- Fresh adapters ----

TEST(FreshAdapter, ChangesNothingUntilItIsWrittenToAndIsSavedAsItThenIs) {
  const Case llama("llama");
  Checkpoint checkpoint(llama.base / "model.gguf");
  const std::vector<float> plain = llama.logits(checkpoint);
  const auto adapter = std::make_shared<Adapter>(Adapter::fresh(checkpoint, {.rank = 2, .alpha = 3}, cpu()));
  checkpoint.adapt(adapter);
  Engine engine(checkpoint, cpu(), {.memory = {.kv_type = DType::f32}});
  EXPECT_EQ(logits_of(engine, llama.tokens()), plain);

  const auto trained = load_safetensors(llama.folder / kAdapterTensorsName);
  ASSERT_EQ(adapter->named().size(), trained.size());
  for (const auto& [name, tensor] : adapter->named()) copy(trained.at(name), tensor);
  const std::vector<float> logits = logits_of(engine, llama.tokens());
  EXPECT_LT(distance(logits, to_floats(llama.expected.at("logits"))), kTolerance);

  const ScratchFolder scratch;
  adapter->save(scratch / "new/folder");
  Checkpoint again(llama.base / "model.gguf");
  again.adapt(std::make_shared<Adapter>(Adapter::load(again, scratch / "new/folder")));
  EXPECT_EQ(llama.logits(again), logits);
}

TEST(FreshAdapter, StartsAsPeftsDoes) {
  const Checkpoint checkpoint(small_model("llama"));
  const auto first = [&](const char* target, std::uint64_t seed) {
    return Adapter::fresh(checkpoint, {.rank = 200, .targets = {target}, .seed = seed}, cpu()).modules().front();
  };
  const auto deviation = [](const Tensor& x) { return to_floats(sqrt(mean(square(x)))).front(); };
  const AdaptedModule down = first("down_proj", 1);
  EXPECT_EQ(down.module.name, "model.layers.0.mlp.down_proj");
  EXPECT_EQ(down.a.shape(), (Shape{200, 37}));
  EXPECT_LE(largest_of(to_floats(down.a)), 1 / std::sqrt(37.0));
  EXPECT_NEAR(deviation(down.a), 1 / std::sqrt(3 * 37.0), 0.003);
  EXPECT_EQ(largest_of(to_floats(down.b)), 0);
  EXPECT_EQ(to_floats(first("down_proj", 1).a), to_floats(down.a));
  EXPECT_NE(to_floats(first("down_proj", 2).a), to_floats(down.a));

  const AdaptedModule table = first("embed_tokens", 1);
  EXPECT_EQ(largest_of(to_floats(table.a)), 0);
  EXPECT_NEAR(deviation(table.b), 1, 0.05);
}

TEST(FreshAdapter, RefusesWhatItCannotBe) {
  const auto fresh = [](const char* model, const AdapterSettings& settings) {
    return [=] { Adapter::fresh(Checkpoint(small_model(model)), settings, cpu()); };
  };
  EXPECT_TRUE(throws<ValueError>(fresh("llama", {.rank = 0}), {"rank"}));
  EXPECT_TRUE(throws<ValueError>(fresh("llama", {.alpha = NAN}), {"alpha"}));
  EXPECT_TRUE(throws<ValueError>(fresh("llama", {.targets = {"q_proj", "proj"}}), {"no module proj", "down_proj"}));
  EXPECT_TRUE(throws<ValueError>(fresh("mamba", {.targets = {"dt_proj"}}), {"no module dt_proj"}));
  EXPECT_TRUE(throws<UnsupportedError>(fresh("t5/tied", {}), {"decoder"}));
  const fs::path biases = Case("biases").folder;
  EXPECT_TRUE(throws<UnsupportedError>(
      [&] { Adapter::load_trainable(Checkpoint(small_model("llama")), biases, cpu()); }, {"replaces whole weights"}));
}

}  // namespace
}  // namespace treadle::test
