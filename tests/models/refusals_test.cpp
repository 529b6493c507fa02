// Model files that must be refused, each with the type of its error and the words that name the cause. Those that
// people meet most often are tried through the command line, in tests/cli.

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <memory>

#include "io/json.h"
#include "models/absent_device.h"
#include "models/adapter.h"
#include "models/module_list.h"
#include "support/errors.h"
#include "support/gguf_draft.h"
#include "support/model_runs.h"
#include "support/scratch_folder.h"
#include "treadle/files.h"
#include "treadle/ops.h"

namespace treadle::test {
namespace {

namespace fs = std::filesystem;

struct Refusal {
  /// A model's folder, or a file in one.
  const char* subject;
  /// A JSON merge patch: null removes a key, and an array replaces the whole.
  const char* change;
  const char* words;
};

Json changed(const fs::path& path, const char* change) {
  Json json = read_json(path);
  json.merge_patch(parse_json(change, "the change"));
  return json;
}

ModelConfig changed_config(const char* model, const char* change) {
  return read_config(JsonValue(changed(small_model(model) / "config.json", change), "config.json"));
}

template <class Expected>
void expect_configs_refused(std::initializer_list<Refusal> refusals) {
  for (const Refusal& each : refusals) {
    EXPECT_TRUE(throws<Expected>([&] { changed_config(each.subject, each.change); }, {"config.json", each.words}))
        << each.subject << " with " << each.change;
  }
}

template <class Expected>
void expect_module_lists_refused(std::initializer_list<Refusal> refusals) {
  for (const Refusal& each : refusals) {
    const ScratchFolder folder;
    fs::copy(small_model("embedding/bert"), folder.path(), fs::copy_options::recursive);
    folder.write(each.subject, changed(folder / each.subject, each.change).dump());
    const Checkpoint checkpoint(folder.path());
    EXPECT_TRUE(throws<Expected>([&] { read_module_list(checkpoint); }, {each.subject, each.words})) << each.change;
  }
}

GgufDraft draft_of(const char* model) { return GgufDraft::read(small_model(model) / "model.gguf"); }

TEST(RefusedConfig, ValuesThatMakeNoModel) {
  expect_configs_refused<FormatError>({
      {"llama", R"({"model_type": null})", "model_type is missing"},
      {"llama", R"({"architectures": "LlamaForCausalLM"})", "architectures must be an array"},
      {"llama", R"({"attention_bias": 1})", "attention_bias must be true or false, not 1"},
      {"llama", R"({"rms_norm_eps": -1})", "the norms' epsilon is -1"},
      {"llama", R"({"rms_norm_eps": NaN})", "the norms' epsilon is nan"},
      {"llama", R"({"rope_scaling": "linear"})", "rope_scaling must be an object"},
      {"llama", R"({"rope_parameters": {"high_freq_factor": 0.5}})", "must be at least low_freq_factor, not 0.5"},
      {"phi3", R"({"rope_parameters": {"partial_rotary_factor": 0}})", "must be above 0 and at most 1, not 0"},
      {"phi3", R"({"rope_parameters": {"partial_rotary_factor": 1.5}})", "must be above 0 and at most 1, not 1.5"},
      {"phi3-longrope", R"({"rope_scaling": {"type": "longrope", "short_factor": [1e39]}})",
       "short_factor[0] must be a 32-bit float"},
      {"qwen3", R"({"layer_types": "full_attention"})", "layer_types must be an array"},
      {"gemma2", R"({"attn_logit_softcapping": -2})", "the soft cap of attention is -2"},
      {"gemma3", R"({"rope_parameters": {"sliding_attention": {"rope_theta": 0}}})", "must be positive"},
      {"gemma4", R"({"per_layer_config": {"first": {}}})", "keyed by the numbers of layers"},
      {"gemma4", R"({"per_layer_config": {"0": {"num_key_value_heads": 3}}})", "cannot share 3 key-value heads"},
      {"embedding/roberta-ranker", R"({"pad_token_id": -1})", "a pad_token_id of -1"},
  });
}

TEST(RefusedConfig, SettingsThatAreNotImplemented) {
  expect_configs_refused<UnsupportedError>({
      {"gpt2", R"({"add_cross_attention": true})", "add_cross_attention is true"},
      {"llama", R"({"is_causal": false})", "is_causal is false"},
      {"embedding/bert", R"({"is_causal": true})", "is_causal is true"},
      {"llama", R"({"rope_interleaved": true})", "rope_interleaved is true"},
      {"mistral", R"({"attention_bias": true})", "attention_bias is true"},
      {"mixtral", R"({"layer_types": []})", "layer_types is []"},
      {"phi3", R"({"mlp_bias": true})", "mlp_bias is true"},
      {"qwen3_5", R"({"mlp_only_layers": [0]})", "mlp_only_layers is [0]"},
      {"gemma3-multimodal", R"({"text_config": {"quantization_config": {}}})", "text_config.quantization_config"},
  });
}

TEST(RefusedConfig, AScaledRopeOfWindowsIsNotWrittenAsGguf) {
  const ModelConfig config =
      changed_config("gemma3", R"({"rope_parameters": {"sliding_attention": {"rope_type": "linear", "factor": 2}}})");
  GgufMetadata metadata;
  EXPECT_TRUE(
      throws<UnsupportedError>([&] { write_config(config, metadata); }, {"sliding_attention layers is scaled"}));
}

TEST(RefusedCheckpoint, AFolderWithNoConfig) {
  const ScratchFolder folder;
  EXPECT_TRUE(throws<FileError>([&] { return Checkpoint(folder.path()); }, {"has no config.json"}));
}

TEST(RefusedCheckpoint, AGgufFileThatLacksAKey) {
  for (const std::string key : {"block_count", "attention.layer_norm_rms_epsilon"}) {
    GgufDraft draft = draft_of("llama");
    draft.metadata.erase("llama." + key);
    EXPECT_TRUE(throws<FormatError>([&] { draft.open(); }, {"does not give " + key}));
  }
}

TEST(RefusedCheckpoint, ExpertsThatDifferInType) {
  const std::string name = "model.layers.0.block_sparse_moe.experts.1.w2.weight";
  auto tensors = load_safetensors(small_model("mixtral"));
  tensors.at(name) = cast(tensors.at(name), DType::f32);
  const ScratchFolder folder;
  fs::copy_file(small_model("mixtral") / "config.json", folder / "config.json");
  save_safetensors(folder / "model.safetensors", tensors);
  EXPECT_TRUE(throws<UnsupportedError>([&] { return Checkpoint(folder.path()); }, {name, "differ in type"}));
}

TEST(RefusedCheckpoint, AMappedTensorForADeviceWithItsOwnMemory) {
  AbsentDevice device({.name = "card"});
  const GgufFile file = open_gguf(small_model("llama") / "model.gguf");
  EXPECT_TRUE(throws<DeviceError>([&] { file.tensor("output.weight", device); }, {"card cannot read a mapped file"}));
}

TEST(RefusedModuleList, ModulesAndSettingsThatAreNotImplemented) {
  expect_module_lists_refused<UnsupportedError>({
      {"modules.json", R"([{"path": "", "type": "sentence_transformers.models.StaticEmbedding"}])",
       "only a Transformer as the first module"},
      {"modules.json",
       R"([{"path": "", "type": "sentence_transformers.models.Transformer"},
           {"path": "2_Dense", "type": "sentence_transformers.models.Dense"}])",
       "only a Pooling as the second module"},
      {"sentence_bert_config.json", R"({"transformer_task": "fill-mask"})", R"(transformer_task is "fill-mask")"},
      {"sentence_bert_config.json", R"({"module_output_name": "logits"})", R"(module_output_name is "logits")"},
      {"sentence_bert_config.json", R"({"modality_config": {"text": {"method": "encode"}}})", R"(method is "encode")"},
      {"2_Dense/config.json", R"({"module_output_name": "scores"})", R"(module_output_name is "scores")"},
  });
}

TEST(RefusedModuleList, ValuesThatMakeNoList) {
  expect_module_lists_refused<FormatError>({
      {"modules.json", "{}", "must be an array"},
      {"sentence_bert_config.json", R"({"max_seq_length": 0})", "max_seq_length must be from 1"},
      {"config_sentence_transformers.json", R"({"truncate_dim": 0})", "truncate_dim must be from 1"},
  });
}

TEST(RefusedModuleList, APoolingThatGgufDoesNotDefine) {
  GgufDraft draft = draft_of("embedding/bert");
  for (const int type : {-1, 5}) {
    draft.metadata.set("bert.pooling_type", type);
    EXPECT_TRUE(throws<FormatError>([&] { read_module_list(draft.open()); }, {"pooling_type must be from 0 to 4"}));
  }
}

TEST(RefusedModuleList, AWeightOfTheWrongLengthInGguf) {
  GgufDraft draft = draft_of("embedding/bert");
  save_module_list(Checkpoint(small_model("embedding/bert")), draft.metadata);
  draft.metadata.set("sentence_transformers.2_Dense/linear.bias", std::vector{1.0F, 2.0F});
  EXPECT_TRUE(throws<FormatError>([&] { read_module_list(draft.open()); }, {"linear.bias must be 11 numbers"}));
}

TEST(RefusedAdapter, OneWithNoTensors) {
  const ScratchFolder folder;
  folder.write("adapter_config.json", R"({"peft_type": "LORA"})");
  save_safetensors(folder / "adapter_model.safetensors", {});
  const Checkpoint model(small_model("llama"));
  EXPECT_TRUE(throws<FormatError>([&] { Adapter::load(model, folder.path()); }, {"holds no tensor for this model"}));
}

TEST(RefusedAdapter, OneThatReplacesAWeightOfT5InGguf) {
  const std::string norm = "decoder.final_layer_norm.weight";
  const fs::path model = small_model("t5/tied");
  auto tensors = load_safetensors(small_model("adapters/t5") / "adapter_model.safetensors");
  tensors.emplace("base_model.model." + norm, load_safetensors(model).at(norm));
  const ScratchFolder folder;
  fs::copy_file(small_model("adapters/t5") / "adapter_config.json", folder / "adapter_config.json");
  save_safetensors(folder / "adapter_model.safetensors", tensors);
  EXPECT_EQ(Adapter::load(Checkpoint(model), folder.path()).replacements().size(), 1);
  EXPECT_TRUE(throws<UnsupportedError>([&] { Adapter::load(Checkpoint(model / "model.gguf"), folder.path()); },
                                       {norm, "needs the model's folder"}));
}

TEST(RefusedAdapter, ASecondOne) {
  Checkpoint model(small_model("llama"));
  const auto adapter = std::make_shared<const Adapter>(Adapter::load(model, small_model("adapters/llama")));
  model.adapt(adapter);
  EXPECT_TRUE(throws<ValueError>([&] { model.adapt(adapter); }, {"has an adapter already"}));
}

TEST(RefusedAdapter, OneThatCannotBeSaved) {
  const Checkpoint model(small_model("llama"));
  const ScratchFolder folder;
  const Adapter loaded = Adapter::load(model, small_model("adapters/llama"));
  EXPECT_TRUE(throws<ValueError>([&] { loaded.save(folder.path()); }, {"only a trainable adapter"}));

  const Adapter fresh = Adapter::fresh(model, {}, cpu());
  EXPECT_TRUE(throws<FileError>([&] { fresh.save(folder.write("file", "") / "below"); }, {"cannot make the folder"}));
  fs::create_directory(folder / "adapter_model.safetensors");
  EXPECT_TRUE(throws<FileError>([&] { fresh.save(folder.path()); }, {"cannot write", "adapter_model.safetensors"}));
}

}  // namespace
}  // namespace treadle::test
