#include "models/adapter_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "models/settings.h"

namespace treadle {
namespace {

using namespace std::string_view_literals;

/// Any other key must be null, false or empty, as those of PEFT's variants of LoRA are until they are used.
constexpr std::array kKnownKeys{
    // Read here.
    "peft_type"sv, "r"sv, "lora_alpha"sv, "rank_pattern"sv, "alpha_pattern"sv, "use_rslora"sv, "target_modules"sv,
    "exclude_modules"sv, "layers_to_transform"sv, "layers_pattern"sv, "modules_to_save"sv, "init_lora_weights"sv,
    // The tensors show these: A and B have the same shapes either way, and trained biases are in the file.
    "fan_in_fan_out"sv, "bias"sv,
    // These describe the adapter, or matter only to its training or under a setting that is refused.
    "task_type"sv, "auto_mapping"sv, "peft_version"sv, "base_model_name_or_path"sv, "revision"sv, "inference_mode"sv,
    "lora_dropout"sv, "runtime_config"sv, "megatron_core"sv, "qalora_group_size"sv, "loftq_config"sv, "eva_config"sv,
    "corda_config"sv, "astra_config"sv, "lora_ga_config"sv};

/// The starts that leave the model's own weights alone.
constexpr std::array kPlainStarts{"true"sv,     "false"sv,           R"("gaussian")"sv,
                                  R"("eva")"sv, R"("orthogonal")"sv, R"("nora")"sv};

void refuse_what_is_not_plain_lora(const JsonValue& json) {
  if (const JsonValue type = json.at("peft_type"); type.as<std::string>() != "LORA") refuse(type, "LORA");
  for (const auto& [key, value] : json.members()) {
    if (std::ranges::count(kKnownKeys, key) > 0) continue;
    if (const std::string text = value.dump(); text != "null" && text != "false" && text != "[]" && text != "{}") {
      fail<UnsupportedError>(
          "{} is {:.200}, which is not implemented. Merge the adapter with PEFT's merge_and_unload()", value.where(),
          text);
    }
  }
  const std::optional<JsonValue> start = json.child("init_lora_weights");
  if (start && std::ranges::count(kPlainStarts, start->dump()) == 0) {
    fail<UnsupportedError>(
        "{} is {:.200}, which may change the model's own weights. Save the adapter with PEFT's "
        "path_initial_model_for_weight_conversion, or merge it with merge_and_unload()",
        start->where(), start->dump());
  }
}

/// Matches a whole name. `setting` is where the expression came from.
Pattern whole(const std::string& expression, const JsonValue& setting) {
  try {
    return Pattern::regex(fmt::format(R"(\A(?:{})\z)", expression));
  } catch (const Error&) {
    fail<FormatError>("{}: {:.200} cannot be read as a regular expression", setting.where(), expression);
  }
}

Pattern ending_in(const std::string& expression, const JsonValue& setting) {
  return whole(fmt::format(R"((?:.*\.)?(?:{}))", expression), setting);
}

/// PEFT takes one value in place of a list.
std::vector<JsonValue> one_or_more(const std::optional<JsonValue>& setting) {
  if (!setting) return {};
  return setting->is_array() ? setting->elements() : std::vector{*setting};
}

double read_alpha(const JsonValue& setting) {
  const auto alpha = setting.as<double>();
  if (!std::isfinite(static_cast<float>(alpha))) setting.fail_expecting("a finite number");
  return alpha;
}

double read_rank(const JsonValue& setting) {
  const auto rank = setting.as<std::int64_t>();
  if (rank < 1 || rank > kLargestRank) setting.fail_expecting(fmt::format("from 1 to {}", kLargestRank));
  return static_cast<double>(rank);
}

}  // namespace

bool names_module(std::string_view ending, std::string_view module) {
  return module.ends_with(ending) &&
         (module.size() == ending.size() || module[module.size() - ending.size() - 1] == '.');
}

AdapterConfig::PerModule::PerModule(const JsonValue& json, std::string_view key, std::string_view exceptions_key,
                                    double (*read)(const JsonValue&)) {
  if (const std::optional<JsonValue> setting = json.child(key)) usual = read(*setting);
  const std::optional<JsonValue> listed = json.child(exceptions_key);
  if (!listed) return;
  for (const auto& [expression, value] : listed->members()) {
    exceptions.emplace_back(ending_in(expression, value), read(value));
  }
}

double AdapterConfig::PerModule::of(const std::string& module) const {
  const auto found =
      std::ranges::find_if(exceptions, [&](const auto& each) { return each.first.find(module).has_value(); });
  return found == exceptions.end() ? usual : found->second;
}

AdapterConfig::Selection::Selection(const std::optional<JsonValue>& setting) {
  if (!setting) return;
  if (setting->is_string()) {
    pattern = whole(setting->as<std::string>(), *setting);
  } else {
    endings = setting->as<std::vector<std::string>>();
  }
}

bool AdapterConfig::Selection::has(const std::string& module) const {
  if (pattern) return pattern->find(module).has_value();
  return std::ranges::any_of(endings, [&](const std::string& ending) { return names_module(ending, module); });
}

AdapterConfig::AdapterConfig(const JsonValue& json)
    : ranks_(json, "r", "rank_pattern", read_rank),
      alphas_(json, "lora_alpha", "alpha_pattern", read_alpha),
      is_rank_stabilized_(json.get_or("use_rslora", false)),
      targets_(json.child("target_modules")),
      excluded_(json.child("exclude_modules")),
      saved_(json.get_or<std::vector<std::string>>("modules_to_save", {})) {
  refuse_what_is_not_plain_lora(json);
  targets_all_linear_ = targets_.pattern && json.get<std::string>("target_modules") == "all-linear";
  for (const JsonValue& layer : one_or_more(json.child("layers_to_transform"))) {
    layers_.push_back(std::to_string(layer.as<std::int64_t>()));
  }
  for (const JsonValue& stack : one_or_more(json.child("layers_pattern"))) {
    if (const auto name = stack.as<std::string>(); !name.empty()) stacks_.push_back(ending_in(name, stack));
  }
  // With no name of its own, the stack is any that lies within another module.
  if (stacks_.empty()) stacks_.push_back(whole(R"(.*\..*)", json));
}

std::optional<bool> AdapterConfig::targets(const std::string& module, ModuleKind kind) const {
  if (excluded_.has(module) || saves(module)) return false;
  // Whether a router is a linear layer depends on the family and on the version of transformers.
  if (targets_all_linear_) return kind == ModuleKind::router ? std::nullopt : std::optional(kind == ModuleKind::linear);
  if (targets_.pattern) return targets_.has(module);
  if (targets_.endings.empty()) return std::nullopt;
  return std::ranges::count(targets_.endings, module) > 0 || (targets_.has(module) && is_in_layers(module));
}

bool AdapterConfig::is_in_layers(const std::string& module) const {
  if (layers_.empty()) return true;
  for (const Pattern& stack : stacks_) {
    for (std::size_t dot = module.find('.'); dot != std::string::npos; dot = module.find('.', dot + 1)) {
      const std::size_t end = module.find_first_not_of("0123456789", dot + 1);
      const bool is_number = end != std::string::npos && end > dot + 1 && module[end] == '.';
      if (is_number && stack.find(module.substr(0, dot))) {
        return std::ranges::count(layers_, module.substr(dot + 1, end - dot - 1)) > 0;
      }
    }
  }
  return false;
}

bool AdapterConfig::saves(const std::string& module) const {
  // Unlike a target, one of these may start in the middle of a part of the name. It takes in the modules within it.
  return std::ranges::any_of(
      saved_, [&](const std::string& ending) { return (module + ".").find(ending + ".") != std::string::npos; });
}

double AdapterConfig::scale(const std::string& module) const {
  const double rank = ranks_.of(module);
  return alpha(module) / (is_rank_stabilized_ ? std::sqrt(rank) : rank);
}

std::string adapter_config_text(const Checkpoint& checkpoint, const AdapterSettings& settings,
                                const std::vector<AdaptedModule>& modules) {
  // Whole names, since an ending may also name a module of another tower, or a stack of experts.
  std::vector<std::string> names;
  bool is_transposed = false;
  for (const AdaptedModule& each : modules) {
    names.push_back(fmt::format("\n    \"{}\"", each.module.name));
    is_transposed = is_transposed || each.module.spec.moves == WeightSpec::Moves::axes;
  }
  const std::optional<std::string> base = settings.base_name.empty() ? std::nullopt : json_string(settings.base_name);
  return fmt::format(R"({{
  "peft_type": "LORA",
  "task_type": "{}",
  "base_model_name_or_path": {},
  "inference_mode": true,
  "r": {},
  "lora_alpha": {},
  "lora_dropout": 0.0,
  "bias": "none",
  "fan_in_fan_out": {},
  "target_modules": [{}
  ]
}}
)",
                     checkpoint.has_head() ? "CAUSAL_LM" : "FEATURE_EXTRACTION", base.value_or("null"), settings.rank,
                     settings.alpha, is_transposed, fmt::join(names, ","));
}

}  // namespace treadle
