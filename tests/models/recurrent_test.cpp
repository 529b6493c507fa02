// What small_models_test.cpp leaves out of Mamba and Qwen3.5.

#include <gtest/gtest.h>

#include "io/json.h"
#include "models/weights.h"
#include "support/errors.h"
#include "support/gguf_draft.h"
#include "support/model_runs.h"
#include "treadle/files.h"

namespace treadle::test {
namespace {

constexpr float kTolerance = 1e-3F;

/// The largest distance from the logits that transformers gave for the case.
float error(const std::string& name, const Checkpoint& checkpoint, std::int64_t chunk) {
  const auto expected = load_safetensors(small_model(name) / "expected.safetensors");
  const std::vector<float> ids = to_floats(expected.at("tokens"));
  const Tensor& logits = expected.at("logits");
  Engine engine(checkpoint, cpu(), {.memory = {.kv_type = DType::f32}, .chunk = chunk});
  const Tensor ours = from_values(logits_of(engine, std::vector<TokenId>(ids.begin(), ids.end())), logits.shape());
  return to_floats(max(abs(ours - logits))).front();
}

TEST(RecurrentModels, AgreeWithTransformersOnSettingsThatGgufCannotHold) {
  for (const auto& [name, setting] :
       {std::pair("recurrent/mamba-unusual", "use_bias"), std::pair("recurrent/qwen3_5-unusual", "value_head_dim")}) {
    const Checkpoint checkpoint(small_model(name));
    for (const std::int64_t chunk : {1, 13}) EXPECT_LT(error(name, checkpoint, chunk), kTolerance) << name;
    ModelConfig config = checkpoint.config();
    config.activation = Activation::silu;
    GgufMetadata metadata;
    EXPECT_TRUE(throws<UnsupportedError>([&] { write_config(config, metadata); }, {setting}));
  }
}

TEST(RecurrentModels, Qwen35RunsWithoutItsImageTowerAndItsDraftLayer) {
  const std::string name = "recurrent/qwen3_5-published";
  const Checkpoint folder(small_model(name));
  const Checkpoint gguf(small_model(name) / "model.gguf");
  EXPECT_LT(error(name, folder, 13), kTolerance);
  EXPECT_LT(error(name, gguf, 13), kTolerance);
  EXPECT_EQ(loaded_bytes(gguf, DType::f32), loaded_bytes(folder, DType::f32));
  EXPECT_NE(gguf.find("blk.0.attn_qkv_gate.weight"), nullptr) << "this is the case of joined projections";
  EXPECT_EQ(gguf.weights().size(), gguf.gguf()->tensors().size()) << "a conversion keeps the draft layer";
}

// The converter joins the experts' gates to their other half on request, and llama-quantize drops axes of size 1.
TEST(RecurrentModels, Qwen35TakesTheOtherFormsOfItsExperts) {
  const std::filesystem::path path = small_model("qwen3_5-moe") / "model.gguf";
  const GgufFile file = open_gguf(path);
  GgufDraft draft = GgufDraft::read(path);
  for (const std::int64_t layer : {0, 1}) {
    const auto take = [&](const char* name) {
      draft.erase(layer_module(layer, name));
      return file.tensor(layer_module(layer, name));
    };
    const Tensor joined = concat({take("ffn_gate_exps.weight"), take("ffn_up_exps.weight")}, 1);
    const Tensor flat = squeeze(take("ffn_gate_inp_shexp.weight"), 0);
    draft.tensors.emplace_back(layer_module(layer, "ffn_gate_up_exps.weight"), joined);
    draft.tensors.emplace_back(layer_module(layer, "ffn_gate_inp_shexp.weight"), flat);
  }
  EXPECT_LT(error("qwen3_5-moe", draft.open(), 13), kTolerance);
}

TEST(RecurrentModels, RefuseByNameWhatTheyDoNotImplement) {
  const auto qwen = [](const std::string& settings) {
    return [=] {
      read_config(JsonValue::parse(R"({"model_type": "qwen3_5_text", "vocab_size": 9, "num_hidden_layers": 1,
          "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 4, )" +
                                       settings + "}",
                                   "config.json"));
    };
  };
  EXPECT_NO_THROW(qwen(R"("attn_output_gate": true)")());
  EXPECT_TRUE(throws<UnsupportedError>(qwen(R"("attn_output_gate": false)"), {"attn_output_gate"}));
  EXPECT_TRUE(throws<UnsupportedError>(qwen(R"("attention_bias": true)"), {"attention_bias"}));
  EXPECT_TRUE(throws<UnsupportedError>(qwen(R"("layer_types": ["sliding_attention"])"), {"layer_types"}));
  EXPECT_TRUE(throws<FormatError>(qwen(R"("linear_num_value_heads": 17)"), {"17", "16 key heads"}));

  const auto gguf = [](const char* name, const char* key, const auto& value) {
    return [=] {
      GgufDraft draft = GgufDraft::read(small_model(name) / "model.gguf");
      draft.metadata.set(key, value);
      draft.open();
    };
  };
  EXPECT_TRUE(throws<UnsupportedError>(gguf("mamba", "mamba.ssm.dt_b_c_rms", true), {"dt_b_c_rms"}));
  EXPECT_TRUE(throws<UnsupportedError>(gguf("qwen3_5", "qwen35.ssm.inner_size", 48U), {"ssm.inner_size"}));
  EXPECT_TRUE(throws<FormatError>(gguf("qwen3_5", "qwen35.nextn_predict_layers", 4U), {"nextn_predict_layers"}));
  EXPECT_TRUE(throws<FormatError>(gguf("qwen3_5", "qwen35.attention.recurrent_layers", std::vector{true, false}),
                                  {"recurrent_layers", "4 layers"}));
}

}  // namespace
}  // namespace treadle::test
