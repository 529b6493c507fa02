#include "models/module_layers.h"

#include <map>

#include "base/fail.h"
#include "models/adapter_terms.h"
#include "models/bert.h"
#include "models/settings.h"
#include "treadle/layers.h"

namespace treadle {
namespace {

/// Null if the model is no encoder, or was not saved with a ranking head.
const BertSettings* ranking_settings(const ModelConfig& config) {
  const BertSettings* own = bert_settings(config);
  return own != nullptr && !own->labels.empty() ? own : nullptr;
}

/// From the name of a class of PyTorch.
void add_activation(ModuleList& list, const std::optional<JsonValue>& setting, std::optional<Activation> activation) {
  static const std::map<std::string, std::optional<Activation>> kClasses{
      {"Identity", std::nullopt}, {"Tanh", Activation::tanh}, {"Sigmoid", Activation::sigmoid},
      {"ReLU", Activation::relu}, {"GELU", Activation::gelu}, {"SiLU", Activation::silu}};
  if (setting) {
    const auto known = kClasses.find(class_of(*setting, "torch."));
    if (known == kClasses.end()) refuse(*setting, "PyTorch's Identity, Tanh, Sigmoid, ReLU, GELU and SiLU");
    activation = known->second;
  }
  if (!activation) return;
  list.modules.emplace_back([function = *activation](const Tensor& x) { return activate(x, function); });
}

}  // namespace

void add_dense(ModuleList& list, const ModuleFiles& files, const std::string& folder, const JsonValue& json,
               Device& host) {
  allow_only(json, "use_residual", "false");
  if (read_size(json, "in_features") != list.dimensions) {
    json.at("in_features").fail_expecting(fmt::format("{}, the width of what comes before", list.dimensions));
  }
  const std::int64_t width = read_size(json, "out_features");
  Linear linear{pack(files.weight(folder, "linear.weight", {width, list.dimensions}, host))};
  if (json.get_or("bias", true)) linear.bias = files.weight(folder, "linear.bias", {width}, host);
  list.modules.emplace_back(linear);
  add_activation(list, json.child("activation_function"), Activation::tanh);
  list.dimensions = width;
}

void add_layer_norm(ModuleList& list, const ModuleFiles& files, const std::string& folder, Device& host) {
  const auto row = [&](const char* name) { return files.weight(folder, name, {list.dimensions}, host); };
  list.modules.emplace_back(LayerNorm{row("norm.weight"), row("norm.bias"), 1e-5F});
}

bool has_ranking_head(const ModelConfig& config) { return ranking_settings(config) != nullptr; }

void add_ranking_head(ModuleList& list, const Checkpoint& checkpoint, const ModuleFiles& files,
                      const std::optional<JsonValue>& general, Device& host) {
  const BertSettings* own = ranking_settings(checkpoint.config());
  if (own == nullptr && checkpoint.gguf() != nullptr && checkpoint.gguf()->find("cls.output.weight") != nullptr) {
    fail<UnsupportedError>(
        "{} lacks the pooler of its ranking head, which llama.cpp's converter drops. Use the model's folder, or "
        "`treadle convert`",
        checkpoint.path().string());
  }
  if (own == nullptr) {
    fail<UnsupportedError>("{} has no ranking head. That needs an encoder that was saved to classify sequences",
                           checkpoint.path().string());
  }
  const auto linear = [&](const std::string& module) {
    const auto load = [&](const char* part) {
      const StoredWeight& weight = *checkpoint.find(module + part);
      const Tensor stored = WeightChange(checkpoint, weight).merged(checkpoint.tensor(weight), 0);
      return from_values(to_floats(stored), stored.shape(), host);
    };
    return Linear{pack(load(".weight")), load(".bias")};
  };
  list.modules.emplace_back(linear("cls"));
  add_activation(list, {}, own->head_activation);
  list.modules.emplace_back(linear("cls.output"));
  list.dimensions = std::ssize(own->labels);

  // A GGUF file from elsewhere has no such settings, and gives plain scores as it does in llama.cpp.
  const std::optional<JsonValue> json = files.find("config.json");
  if (!json) return;
  std::optional<JsonValue> setting = general ? general->child("activation_fn") : std::nullopt;
  if (!setting) setting = json->child("sentence_transformers").value_or(*json).child("activation_fn");
  if (!setting) setting = json->child("sbert_ce_default_activation_function");
  add_activation(list, setting, list.dimensions == 1 ? std::optional(Activation::sigmoid) : std::nullopt);
}

}  // namespace treadle
