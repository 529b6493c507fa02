// What is particular to the families with experts and to Gemma 4. Their logits are in small_models_test.cpp.

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/errors.h"
#include "support/gguf_draft.h"
#include "support/model_runs.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

const std::vector<TokenId> kPrompt{5, 1, 40, 17, 8, 8, 31, 2};

GgufDraft read_draft(const std::string& name) { return GgufDraft::read(small_model(name) / "model.gguf"); }

template <class Expected, class Value>
void expect_refusal(const std::string& name, const std::string& key, const Value& value) {
  GgufDraft draft = read_draft(name);
  const auto architecture = draft.metadata.get<std::string>("general.architecture");
  draft.metadata.set(architecture + "." + key, value);
  EXPECT_TRUE(throws<Expected>([&] { draft.open(); }, {key})) << name;
}

TEST(ExpertModels, CountsThatMakeNoModelAreRefused) {
  for (const char* name : {"mixtral", "qwen3-moe", "gemma4-experts"}) {
    expect_refusal<FormatError>(name, "expert_count", 100'000U);
    expect_refusal<FormatError>(name, "expert_used_count", 0U);
    expect_refusal<FormatError>(name, "expert_used_count", 7U);
  }
}

TEST(ExpertModels, OtherWaysOfRoutingAreRefused) {
  for (const char* name : {"mixtral", "qwen3-moe", "gemma4-experts"}) {
    expect_refusal<UnsupportedError>(name, "expert_gating_func", 2U);
    expect_refusal<UnsupportedError>(name, "expert_weights_scale", 2.5F);
  }
}

TEST(Gemma4, LayersThatMakeNoModelAreRefused) {
  expect_refusal<FormatError>("gemma4", "attention.shared_kv_layers", 6U);
  expect_refusal<FormatError>("gemma4", "attention.shared_kv_layers", 5U);
  expect_refusal<FormatError>("gemma4", "attention.head_count_kv", std::vector<std::int32_t>{2, 2});
  expect_refusal<FormatError>("gemma4", "feed_forward_length", std::vector<std::int32_t>{13, 13, 13, 13, 26, -26});
  expect_refusal<UnsupportedError>("gemma4", "attention.value_length", 4U);
  expect_refusal<UnsupportedError>("gemma4", "attention.value_length_swa", 8U);
}

TEST(Gemma4, TheExpertsGatesMayBeStoredApart) {
  const GgufDraft fused = read_draft("gemma4-experts");
  GgufDraft apart{fused.metadata};
  for (const auto& [name, tensor] : fused.tensors) {
    const std::size_t at = name.find("gate_up_exps");
    if (at == std::string::npos) {
      apart.tensors.emplace_back(name, tensor);
      continue;
    }
    const std::int64_t inner = tensor.size(1) / 2;
    apart.tensors.emplace_back(name.substr(0, at) + "gate_exps.weight", slice(tensor, 1, 0, inner));
    apart.tensors.emplace_back(name.substr(0, at) + "up_exps.weight", slice(tensor, 1, inner, 2 * inner));
  }
  ASSERT_GT(apart.tensors.size(), fused.tensors.size());
  Engine of_fused(fused.open(), cpu());
  Engine of_apart(apart.open(), cpu());
  EXPECT_EQ(logits_of(of_apart, kPrompt), logits_of(of_fused, kPrompt));
}

TEST(Gemma4, LayersThatShareRunOnlyOnTheWantedRows) {
  std::string plan;
  const auto note = [&](const std::string&, const Program& program) { plan = program.describe(); };
  Engine engine(Checkpoint(small_model("gemma4")), cpu(), {.on_plan = note});
  logits_of(engine, kPrompt, std::ssize(kPrompt) - 1);
  // The feed-forward has a width of 13 in the other layers, and of 26 in these.
  EXPECT_NE(plan.find("f32[8, 13]"), std::string::npos) << plan;
  EXPECT_NE(plan.find("f32[1, 26]"), std::string::npos) << plan;
  EXPECT_EQ(plan.find("f32[8, 26]"), std::string::npos) << plan;
}

}  // namespace
}  // namespace treadle::test
