#include "models/recipe.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/ascii.h"
#include "base/fail.h"
#include "models/checkpoint.h"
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
  if (name.ends_with("attn_k.weight")) return Module::attention_keys;
  for (const char* values : {"attn_v.weight", "attn_qkv.weight", "attn_qkv_gate.weight"}) {
    if (name.ends_with(values)) return Module::attention_values;
  }
  if (name.ends_with("attn_output.weight")) return Module::attention_output;
  if (name.ends_with("ffn_down.weight") || name.ends_with("ffn_down_exps.weight")) return Module::feed_forward_down;
  return std::nullopt;
}

/// Whether the `layer`th of `count` is among them.
bool includes(Layers layers, std::int64_t layer, std::int64_t count, const ModelConfig& config) {
  const std::int64_t eighth = count / 8;
  switch (layers) {
    case Layers::all:
      return true;
    case Layers::all_if_grouped:
      return config.kv_heads > 0 && config.heads >= 4 * config.kv_heads;
    case Layers::first_two:
      return layer < 2;
    case Layers::first_four:
      return layer < 4;
    case Layers::first_eighth:
      return layer < eighth;
    case Layers::first_sixteenth:
      return layer < count / 16;
    case Layers::spread:
      return layer < eighth || layer >= count * 7 / 8 || (layer - eighth) % 3 == 2;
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

/// Where a module is so small a part of the model that more bits cost next to nothing.
std::optional<DType> cheap_upgrade(const Recipe& recipe, Module module, DType usual, const ModelConfig& config) {
  if (config.experts == 8 && module != Module::feed_forward_down) {
    if (module != Module::attention_output) return DType::q8_0;
    constexpr std::array coarse{DType::q2_k, DType::q3_k, DType::q4_k, DType::iq4_nl, DType::iq4_xs};
    return std::ranges::count(coarse, recipe.base) > 0 && recipe.name != "q3_k_l" ? DType::q5_k : recipe.base;
  }
  const std::string_view architecture = config.family->architecture();
  const bool is_70b =
      config.layers == 80 && (architecture == "qwen2" || (architecture == "llama" && config.kv_heads < config.heads));
  if (is_70b && module == Module::attention_values && (usual == DType::q3_k || usual == DType::q4_k))
    return DType::q5_k;
  return std::nullopt;
}

/// For a matrix that is the `layer`th of `count`.
DType choose_in_layer(const Recipe& recipe, const WeightSpec& weight, std::int64_t layer, std::int64_t count,
                      const ModelConfig& config) {
  if (recipe.base == DType::mxfp4 && config.experts > 0) return weight.shape.rank() == 3 ? recipe.base : DType::q8_0;
  const std::optional<Module> module = module_of(weight.name);
  if (!module || is_float(recipe.base)) return recipe.base;
  const auto upgrade = std::ranges::find_if(recipe.upgrades, [&](const Recipe::Upgrade& each) {
    return each.module == module && includes(each.layers, layer, count, config);
  });
  const DType usual = upgrade == recipe.upgrades.end() ? recipe.base : upgrade->dtype;
  return cheap_upgrade(recipe, *module, usual, config).value_or(usual);
}

}  // namespace

std::vector<DType> Recipe::choose(const Checkpoint& checkpoint) const {
  const ModelConfig& config = checkpoint.config();
  const bool tied = checkpoint.find("output.weight") == nullptr;
  const auto holds_values = [](const StoredWeight& each) {
    return module_of(each.spec.name) == Module::attention_values;
  };
  // Not every layer has values, so these are counted among themselves.
  const std::int64_t all_values = std::ranges::count_if(checkpoint.weights(), holds_values);
  std::int64_t values = 0;

  std::vector<DType> dtypes;
  for (const StoredWeight& weight : checkpoint.weights()) {
    const WeightSpec& spec = weight.spec;
    if (spec.role == WeightRole::vector || spec.role == WeightRole::exact_matrix) {
      dtypes.push_back(DType::f32);
    } else if (pure) {
      dtypes.push_back(base);
    } else if (tied ? spec.name.ends_with("token_embd.weight") : spec.role == WeightRole::head) {
      dtypes.push_back(head);
    } else if (holds_values(weight)) {
      dtypes.push_back(choose_in_layer(*this, spec, values++, all_values, config));
    } else {
      dtypes.push_back(choose_in_layer(*this, spec, spec.layer, config.layers, config));
    }
  }
  return dtypes;
}

Recipe find_recipe(std::string_view name) {
  const std::string key = lower_case(name);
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
