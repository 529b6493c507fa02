#include "models/mixture.h"

#include <fmt/core.h>

#include <string>

namespace treadle {
namespace {

/// Low enough that no list of weights is long.
constexpr std::int64_t kMostExperts = 1024;

constexpr std::string_view kCountKey = "expert_count";
constexpr std::string_view kChosenKey = "expert_used_count";

std::string fused_gate_and_up(std::string_view stack) { return fmt::format("{}.gate_up_proj", stack); }

void list_fused_down(const ModelConfig& config, const Mixture& mixture, WeightList& list, std::string_view stack) {
  list.tensor("ffn_down_exps.weight", fmt::format("{}.down_proj", stack), WeightRole::matrix,
              {config.experts, config.width, mixture.inner_width});
}

/// Lists as the weight `gguf` the first or the second half of the rows of each of a fused tensor's matrices.
void list_half(WeightList& list, std::string_view gguf, const std::string& fused, const Shape& shape,
               std::int64_t half) {
  const std::int64_t rows = shape[1];
  WeightSpec& weight = list.tensor(gguf, fused, WeightRole::matrix, shape);
  weight.sources.front().shape[1] = 2 * rows;
  weight.from_hugging_face = [=](const Tensor& both) {
    Tensor copied = contiguous(slice(both, 1, half * rows, (half + 1) * rows));
    release_pages(both);
    return copied;
  };
}

}  // namespace

std::int64_t read_expert_counts(const JsonValue& json, std::string_view chosen_key, ModelConfig& config) {
  // Which of the two is saved depends on the family and on the version of transformers.
  const char* count_key = json.contains("num_local_experts") ? "num_local_experts" : "num_experts";
  config.experts = read_size(json, count_key, {}, kMostExperts);
  return read_size(json, chosen_key, {}, config.experts);
}

std::int64_t read_expert_counts(GgufKeyReader& keys, ModelConfig& config) {
  config.experts = keys.size(kCountKey, {}, kMostExperts);
  return keys.size(kChosenKey, {}, config.experts);
}

void write_expert_counts(const ModelConfig& config, const Mixture& mixture, GgufKeyWriter& keys) {
  keys.set_size(kCountKey, config.experts);
  keys.set_size(kChosenKey, mixture.chosen);
}

bool has_router(const GgufFile& file, std::int64_t layer) {
  return file.find(layer_module(layer, "ffn_gate_inp.weight")) != nullptr;
}

void list_router(const ModelConfig& config, WeightList& list, std::string_view hugging_face) {
  // Rounding it would change which experts are chosen.
  list.tensor("ffn_gate_inp.weight", fmt::format("{}.weight", hugging_face), WeightRole::exact_matrix,
              {config.experts, config.width})
      .module = ModuleKind::router;
}

void list_experts(const ModelConfig& config, const Mixture& mixture, WeightList& list, std::string_view stack,
                  const ExpertModules& modules) {
  const Shape widening{config.experts, mixture.inner_width, config.width};
  if (const std::string fused = fused_gate_and_up(stack); list.stores("", fused)) {
    list_half(list, "ffn_gate_exps.weight", fused, widening, 0);
    list_half(list, "ffn_up_exps.weight", fused, widening, 1);
    list_fused_down(config, mixture, list, stack);
  } else {
    list.stacked("ffn_gate_exps", stack, modules.gate, widening);
    list.stacked("ffn_up_exps", stack, modules.up, widening);
    list.stacked("ffn_down_exps", stack, modules.down, {config.experts, config.width, mixture.inner_width});
  }
}

void list_fused_experts(const ModelConfig& config, const Mixture& mixture, WeightList& list, std::string_view stack) {
  list.tensor("ffn_gate_up_exps.weight", fused_gate_and_up(stack), WeightRole::matrix,
              {config.experts, 2 * mixture.inner_width, config.width});
  list_fused_down(config, mixture, list, stack);
}

SparseFeedForward load_sparse_feed_forward(const ModelConfig& config, const Mixture& mixture, const Weights& weights,
                                           std::int64_t layer) {
  const auto stack = [&](const char* module) { return weights.tensor(layer_module(layer, module) + ".weight"); };
  const bool is_fused = weights.has(layer_module(layer, "ffn_gate_up_exps"));
  return {Router{weights.linear(layer_module(layer, "ffn_gate_inp")), mixture.chosen, mixture.normalizes},
          Experts{stack(is_fused ? "ffn_gate_up_exps" : "ffn_gate_exps"), is_fused ? Tensor() : stack("ffn_up_exps"),
                  stack("ffn_down_exps"), config.activation}};
}

}  // namespace treadle
