#include "models/adapter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "base/output_file.h"
#include "io/safetensors.h"
#include "models/adapter_config.h"
#include "models/family.h"
#include "treadle/files.h"
#include "treadle/parameters.h"

namespace treadle {
namespace {

/// What transformers puts before the names of the model's modules, whatever the files do.
std::string prefix_in_transformers(const Checkpoint& checkpoint) {
  const bool is_one_tower = checkpoint.weights().back().info().name.find("language_model.") != std::string::npos;
  return std::string(is_one_tower ? "model.language_model." : checkpoint.config().family->tensor_prefix);
}

/// Notes which of the checkpoint's weights holds the module. False if none does.
bool locate(const Checkpoint& checkpoint, const std::vector<WeightSpec>& specs, AdaptableModule& module) {
  module.weight = module.spec.name;
  if (module.kind == ModuleKind::head) return checkpoint.has_head();
  if (checkpoint.find(module.weight) != nullptr) return true;
  for (const StoredWeight& joined : checkpoint.weights()) {
    module.weight = joined.spec.name;
    module.first_row = 0;
    for (const std::string& part : joined.spec.joins) {
      if (part == module.spec.name) return true;
      module.first_row += std::ranges::find(specs, part, &WeightSpec::name)->shape[0];
    }
  }
  return false;
}

void check_settings(const AdapterSettings& settings, const std::vector<AdaptableModule>& modules) {
  if (settings.rank < 1 || settings.rank > kLargestRank) {
    fail<ValueError>("an adapter's rank must be from 1 to {}, not {}", kLargestRank, settings.rank);
  }
  if (!(settings.alpha > 0) || !std::isfinite(static_cast<float>(settings.alpha))) {
    fail<ValueError>("an adapter's alpha must be finite and above 0, not {}", settings.alpha);
  }
  for (const std::string& target : settings.targets) {
    if (std::ranges::any_of(modules, [&](const AdaptableModule& each) { return names_module(target, each.name); })) {
      continue;
    }
    std::set<std::string> endings;
    for (const AdaptableModule& each : modules) endings.insert(each.name.substr(each.name.rfind('.') + 1));
    fail<ValueError>("this model has no module {} that takes an adapter. It has {}", printable(target),
                     fmt::join(endings, ", "));
  }
}

}  // namespace

std::vector<WeightSpec> weights_in_transformers(const ModelConfig& config) {
  WeightList list;
  config.family->list_weights(config, list);
  std::vector<WeightSpec> specs = std::move(list).finish();
  std::erase_if(specs, [&](const WeightSpec& spec) { return spec.layer >= config.layers; });
  return specs;
}

std::vector<AdaptableModule> adaptable_modules(const Checkpoint& checkpoint) {
  const std::vector<WeightSpec> specs = weights_in_transformers(checkpoint.config());
  const std::string prefix = prefix_in_transformers(checkpoint);
  const bool is_decoder = checkpoint.config().family->structure == Structure::decoder;
  std::vector<AdaptableModule> modules;
  for (const WeightSpec& spec : specs) {
    const bool is_table = spec.module == ModuleKind::embedding;
    // Elsewhere, one table may be several modules of transformers, or have rows that GGUF leaves out.
    if (spec.module == ModuleKind::other || (is_table && !is_decoder)) continue;
    const std::string& source = spec.sources.front().name;
    const std::int64_t columns = spec.shape[-1];
    const std::int64_t rows = spec.shape.count() / columns;
    AdaptableModule module{
        .name = (spec.module == ModuleKind::head ? "" : prefix) + source.substr(0, source.rfind('.')),
        .kind = spec.module,
        .inputs = is_table ? rows : columns,
        .outputs = is_table ? columns : rows,
        .spec = spec};
    if (locate(checkpoint, specs, module)) modules.push_back(std::move(module));
  }
  return modules;
}

std::pair<std::string, std::string> factor_names(const AdaptableModule& module) {
  const std::string stem = fmt::format("{}{}.lora_", kPeftPrefix, module.name);
  if (module.kind == ModuleKind::embedding) return {stem + "embedding_A", stem + "embedding_B"};
  return {stem + "A.weight", stem + "B.weight"};
}

Adapter Adapter::fresh(const Checkpoint& checkpoint, const AdapterSettings& settings, Device& device) {
  if (const Family& family = *checkpoint.config().family; family.structure != Structure::decoder) {
    fail<UnsupportedError>("only a decoder can be given a new adapter, and a {} model is none", family.name);
  }
  const std::vector<AdaptableModule> modules = adaptable_modules(checkpoint);
  check_settings(settings, modules);
  const Parameters parameters(settings.seed, device);
  Adapter adapter;
  adapter.is_trainable_ = true;
  for (const AdaptableModule& module : modules) {
    const auto names_it = [&](const std::string& target) { return names_module(target, module.name); };
    if (!(settings.targets.empty() ? module.kind == ModuleKind::linear
                                   : std::ranges::any_of(settings.targets, names_it))) {
      continue;
    }
    // One factor starts at zero, and the other as the weight of such a layer does in PyTorch.
    const bool is_table = module.kind == ModuleKind::embedding;
    const Start a{.bound = is_table ? 0 : 1 / std::sqrt(static_cast<double>(module.inputs))};
    const Start b{.deviation = is_table ? 1.0 : 0.0};
    const auto [a_name, b_name] = factor_names(module);
    adapter.modules_.push_back({module, parameters.get(a_name, {settings.rank, module.inputs}, a),
                                parameters.get(b_name, {module.outputs, settings.rank}, b), settings.alpha,
                                settings.alpha / static_cast<double>(settings.rank)});
  }
  adapter.config_ = adapter_config_text(checkpoint, settings, adapter.modules_);
  return adapter;
}

bool Adapter::changes(const std::string& weight) const {
  return replacements_.contains(weight) ||
         std::ranges::any_of(modules_, [&](const AdaptedModule& each) { return each.module.weight == weight; });
}

std::map<std::string, Tensor> Adapter::named() const {
  std::map<std::string, Tensor> tensors;
  for (const AdaptedModule& each : modules_) {
    const auto [a_name, b_name] = factor_names(each.module);
    tensors.insert({{a_name, each.a}, {b_name, each.b}});
  }
  return tensors;
}

std::vector<Tensor> Adapter::trainable() const {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : named()) tensors.push_back(tensor);
  return tensors;
}

void Adapter::save(const std::filesystem::path& folder) const {
  if (!is_trainable_) fail<ValueError>("only a trainable adapter can be saved");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail<FileError>("cannot make the folder {}: {}", folder.string(), error.message());
  // An earlier adapter stays until both files are written, and its settings never stand beside the new tensors.
  const std::filesystem::path staged = folder / ".adapter_model.new";
  OutputFile config(folder / kAdapterConfigName);
  config.write(std::as_bytes(std::span(config_)));
  save_safetensors(staged, named(), {{"format", "pt"}});
  std::filesystem::remove(config.path(), error);
  std::filesystem::rename(staged, folder / kAdapterTensorsName, error);
  if (error) fail<FileError>("cannot write {}: {}", (folder / kAdapterTensorsName).string(), error.message());
  config.commit();
}

}  // namespace treadle
