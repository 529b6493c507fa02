#include "models/recipe.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/fail.h"
#include "models/family.h"

namespace treadle {
namespace {

using Module = Recipe::Module;
using Layers = Recipe::Layers;

std::span<const Recipe> recipes() {
  using enum DType;
  using enum Recipe::Layers;
  constexpr Module values = Module::attention_values;
  constexpr Module output = Module::attention_output;
  constexpr Module down = Module::feed_forward_down;
  static const std::vector<Recipe> table = {
      {"f32", 0, f32, f32},
      {"f16", 1, f16, f16},
      {"bf16", 32, bf16, bf16},
      {"q8_0", 7, q8_0, q8_0},
      {"q5_1", 9, q5_1, q6_k},
      {"q5_0", 8, q5_0, q6_k},
      {"q4_1", 3, q4_1, q6_k},
      {"q4_0", 2, q4_0, q6_k},
      {"q6_k", 18, q6_k, q6_k},
      {"q5_k_m", 17, q5_k, q6_k, {{values, spread, q6_k}, {down, spread, q6_k}}},
      {"q5_k_s", 16, q5_k, q6_k},
      {"q4_k_m", 15, q4_k, q6_k, {{values, spread, q6_k}, {down, spread, q6_k}}},
      {"q4_k_s", 14, q4_k, q6_k, {{values, first_four, q5_k}, {down, first_eighth, q5_k}}},
      {"q3_k_l", 13, q3_k, q6_k, {{values, all, q5_k}, {output, all, q5_k}, {down, all, q5_k}}},
      {"q3_k_m",
       12,
       q3_k,
       q6_k,
       {{values, first_two, q5_k},
        {values, all, q4_k},
        {output, all, q4_k},
        {down, first_sixteenth, q5_k},
        {down, all, q4_k}}},
      {"q3_k_s", 11, q3_k, q6_k},
      {"q2_k",
       10,
       q2_k,
       q6_k,
       {{values, all_if_grouped, q4_k}, {values, all, q3_k}, {output, all, q3_k}, {down, all, q3_k}}},
      {"iq4_nl", 25, iq4_nl, q6_k, {{values, all_if_grouped, q5_k}, {down, first_eighth, q5_k}}},
      {"iq4_xs", 30, iq4_xs, q6_k, {{values, all_if_grouped, q5_k}, {down, first_eighth, q5_k}}},
      {"mxfp4", 38, mxfp4, q8_0},
  };
  return table;
}

std::optional<Module> module_of(std::string_view name) {
  if (name.ends_with(".attn_v.weight") || name.ends_with(".attn_qkv.weight")) return Module::attention_values;
  if (name.ends_with(".attn_output.weight")) return Module::attention_output;
  if (name.ends_with(".ffn_down.weight")) return Module::feed_forward_down;
  return std::nullopt;
}

bool includes(Layers layers, std::int64_t layer, const ModelConfig& config) {
  const std::int64_t eighth = config.layers / 8;
  switch (layers) {
    case Layers::all:
      return true;
    case Layers::all_if_grouped:
      return config.heads >= 4 * config.kv_heads;
    case Layers::first_two:
      return layer < 2;
    case Layers::first_four:
      return layer < 4;
    case Layers::first_eighth:
      return layer < eighth;
    case Layers::first_sixteenth:
      return layer < config.layers / 16;
    case Layers::spread:
      return layer < eighth || layer >= config.layers * 7 / 8 || (layer - eighth) % 3 == 2;
  }
  return false;
}

DType with_small_blocks(DType dtype) {
  switch (dtype) {
    case DType::q2_k:
    case DType::q3_k:
      return DType::q4_0;
    case DType::q4_k:
      return DType::q5_0;
    case DType::q5_k:
      return DType::q5_1;
    case DType::q6_k:
      return DType::q8_0;
    case DType::iq4_xs:
      return DType::iq4_nl;
    default:
      return dtype;
  }
}

}  // namespace

DType Recipe::choose(const WeightSpec& weight, const ModelConfig& config, bool tied) const {
  if (weight.role == WeightRole::vector || weight.role == WeightRole::exact_matrix) return DType::f32;
  if (pure) return base;
  if (weight.role == (tied ? WeightRole::token_embedding : WeightRole::head)) return head;

  const std::optional<Module> module = module_of(weight.name);
  const auto upgrade = std::ranges::find_if(upgrades, [&](const Upgrade& each) {
    return each.module == module && includes(each.layers, weight.layer, config);
  });
  const DType dtype = upgrade == upgrades.end() ? base : upgrade->dtype;
  // In a Llama of 70B the values are so small a part that more bits cost next to nothing.
  const bool is_70b = config.family->name == "llama" && config.layers == 80 && config.kv_heads < config.heads;
  const bool coarse = dtype == DType::q3_k || dtype == DType::q4_k;
  return is_70b && coarse && module == Module::attention_values ? DType::q5_k : dtype;
}

Recipe find_recipe(std::string_view name) {
  std::string key(name);
  std::ranges::transform(key, key.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  for (const Recipe& recipe : recipes()) {
    // "q4_k" is short for "q4_k_m".
    if (recipe.name == key || recipe.name == key + "_m") return recipe;
  }
  fail<ValueError>("treadle cannot write the type {:?}, only {}", name, recipe_names());
}

std::string recipe_names() {
  std::string names;
  for (const Recipe& recipe : recipes()) names.append(names.empty() ? "" : ", ").append(recipe.name);
  return names;
}

DType fit_to_rows(DType wanted, std::int64_t row_length) {
  for (const DType dtype : {wanted, with_small_blocks(wanted)}) {
    if (row_length % block_size(dtype) == 0) return dtype;
  }
  return DType::f16;
}

}  // namespace treadle
