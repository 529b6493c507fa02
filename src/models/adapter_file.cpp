// Reading PEFT's files, and holding them against a model.

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "io/safetensors.h"
#include "models/adapter_config.h"
#include "models/family.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOtherModel = "Was the adapter made for another model?";

void require_files(const fs::path& folder) {
  std::error_code unknown;
  if (!fs::exists(folder / kAdapterConfigName, unknown)) {
    fail<FileError>("{} is no folder with an {}. Name the folder of a LoRA adapter in PEFT's format", folder.string(),
                    kAdapterConfigName);
  }
  if (!fs::exists(folder / kAdapterTensorsName, unknown) && fs::exists(folder / "adapter_model.bin", unknown)) {
    fail<UnsupportedError>(
        "{} has only adapter_model.bin, a pickle, which cannot be read safely. Load it with PEFT and call "
        "save_pretrained(), which writes {}",
        folder.string(), kAdapterTensorsName);
  }
}

/// Takes each of a file's tensors for what it is to the model.
class AdapterReader {
 public:
  AdapterReader(const Checkpoint& checkpoint, const fs::path& folder, const JsonValue& json)
      : checkpoint_(checkpoint),
        config_(json),
        file_(open_safetensors(folder / kAdapterTensorsName)),
        specs_(weights_in_transformers(checkpoint.config())),
        prefix_(find_prefix()) {}

  std::vector<AdaptedModule> modules(Device& device) {
    std::vector<AdaptedModule> modules;
    for (AdaptableModule& module : adaptable_modules(checkpoint_)) {
      module.name = module_of(module.spec);
      const auto [a_name, b_name] = factor_names(module);
      const bool is_stored = file_.find(a_name) != nullptr || file_.find(b_name) != nullptr;
      if (config_.targets(module.name, module.kind).value_or(is_stored) != is_stored) {
        (is_stored ? untargeted_ : unstored_).push_back(module.name);
      }
      if (!is_stored) continue;
      const std::int64_t rank = config_.rank(module.name);
      adapted_.insert(module.name);
      modules.push_back({module, factor(a_name, {rank, module.inputs}, device),
                         factor(b_name, {module.outputs, rank}, device), config_.alpha(module.name),
                         config_.scale(module.name)});
    }
    return modules;
  }

  /// Comes after modules().
  std::map<std::string, Tensor> replacements() {
    std::map<std::string, Tensor> replacements;
    Tensor shared_table;
    for (const WeightSpec& spec : specs_) {
      const bool is_in_model =
          spec.role == WeightRole::head ? checkpoint_.has_head() : checkpoint_.find(spec.name) != nullptr;
      if (!is_in_model || spec.sources.size() != 1) continue;
      const std::string module = module_of(spec);
      const std::string& source = spec.sources.front().name;
      const std::string name =
          fmt::format("{}{}{}{}", kPeftPrefix, module, adapted_.contains(module) ? ".base_layer" : "",
                      source.substr(source.rfind('.')));
      if (file_.find(name) == nullptr) {
        if (config_.saves(module)) unstored_.push_back(module);
        continue;
      }
      const Tensor& weight = replacements[spec.name] = replacement(spec, name);
      const bool is_table = spec.role == WeightRole::head || spec.role == WeightRole::token_embedding;
      // PEFT copies a module that it saves, and writes into any other, and so into the table that is tied to that.
      if (is_table && checkpoint_.is_tied() && !config_.saves(module)) shared_table = weight;
    }
    if (shared_table) replacements.insert({{"token_embd.weight", shared_table}, {"output.weight", shared_table}});
    return replacements;
  }

  /// Comes last.
  void refuse_the_rest() const {
    for (const TensorInfo& info : file_.tensors()) {
      if (used_.contains(info.name) || is_of_another_tower(info.name)) continue;
      if (info.name.find(".experts.") != std::string::npos) {
        fail<UnsupportedError>("{} holds {:.200}, but adapters of experts are not implemented", file_.source(),
                               info.name);
      }
      fail<FormatError>("{} holds {:.200}, but this {} model has no such module that takes an adapter. {}",
                        file_.source(), info.name, checkpoint_.config().family->name, kOtherModel);
    }
    if (!untargeted_.empty()) {
      fail<FormatError>("{} has tensors for {}, which its {} does not target", file_.source(), untargeted_.front(),
                        kAdapterConfigName);
    }
    if (!unstored_.empty()) {
      fail<FormatError>("{} has no tensors for {}, which its {} names. {}", file_.source(), unstored_.front(),
                        kAdapterConfigName, kOtherModel);
    }
    if (used_.empty()) fail<FormatError>("{} holds no tensor for this model", file_.source());
  }

 private:
  /// What came before the names of the modules, which depends on the class that was adapted.
  std::string find_prefix() const {
    const std::vector<std::string> prefixes = prefixes_of(*checkpoint_.config().family);
    std::set<std::string_view> modules;
    for (const TensorInfo& info : file_.tensors()) {
      modules.insert(std::string_view(info.name).substr(0, info.name.rfind(".lora_")));
    }
    for (const WeightSpec& spec : specs_) {
      if (spec.role == WeightRole::head) continue;
      for (const std::string& prefix : prefixes) {
        if (modules.contains(std::string(kPeftPrefix) + prefix + bare_module(spec))) return prefix;
      }
    }
    return prefixes.front();
  }

  static std::string bare_module(const WeightSpec& spec) {
    const std::string& source = spec.sources.front().name;
    return source.substr(0, source.rfind('.'));
  }

  /// The layers of a task, such as a head, lie outside the model that has the prefix.
  std::string module_of(const WeightSpec& spec) const {
    const std::string bare = bare_module(spec);
    if (spec.layer != kAfterLayers) return prefix_ + bare;
    for (const std::string& prefix : prefixes_of(*checkpoint_.config().family)) {
      const std::string start = fmt::format("{}{}{}.", kPeftPrefix, prefix, bare);
      const auto is_within = [&](const TensorInfo& info) { return info.name.starts_with(start); };
      if (std::ranges::any_of(file_.tensors(), is_within)) return prefix + bare;
    }
    return spec.role == WeightRole::head ? bare : prefix_ + bare;
  }

  bool is_of_another_tower(std::string_view name) const {
    return name.starts_with(kPeftPrefix) && is_ignored(name.substr(kPeftPrefix.size()), *checkpoint_.config().family);
  }

  Tensor take(const std::string& name, const Shape& shape) {
    const TensorInfo& info = file_.info(name);
    if (info.shape != shape) {
      fail<FormatError>("{}: tensor {} has the shape {}, but this model and {} need {}. {}", file_.source(), name,
                        to_string(info.shape), kAdapterConfigName, to_string(shape), kOtherModel);
    }
    if (!is_float(supported_dtype(info))) {
      fail<UnsupportedError>("{}: tensor {} holds {}, where floats are needed", file_.source(), name, info.type_name);
    }
    used_.insert(name);
    return file_.tensor(name);
  }

  Tensor factor(const std::string& name, const Shape& shape, Device& device) {
    const std::vector<float> values = to_floats(take(name, shape));
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      fail<FormatError>("{}: tensor {} holds a NaN or an infinity", file_.source(), name);
    }
    return from_values(values, shape, device);
  }

  Tensor replacement(const WeightSpec& spec, const std::string& name) {
    Tensor weight = from_folder(spec, take(name, spec.sources.front().shape));
    if (checkpoint_.gguf() == nullptr) return weight;
    // A GGUF file no longer says how its converter scaled such a model's last norm.
    if (checkpoint_.config().family->structure == Structure::encoder_decoder) {
      fail<UnsupportedError>("{} replaces the whole of {}, which needs the model's folder and not a GGUF file",
                             file_.source(), name);
    }
    return spec.to_gguf ? spec.to_gguf(weight) : weight;
  }

  const Checkpoint& checkpoint_;
  AdapterConfig config_;
  TensorFile file_;
  std::vector<WeightSpec> specs_;
  std::string prefix_;
  /// Names of tensors.
  std::set<std::string> used_;
  /// Names of modules. In the last two, the settings and the tensors disagree.
  std::set<std::string> adapted_;
  std::vector<std::string> untargeted_;
  std::vector<std::string> unstored_;
};

}  // namespace

Adapter Adapter::read(const Checkpoint& checkpoint, const fs::path& folder, Device& device) {
  require_files(folder);
  const JsonValue json = JsonValue::read(folder / kAdapterConfigName);
  AdapterReader reader(checkpoint, folder, json);
  Adapter adapter;
  adapter.folder_ = folder;
  adapter.config_ = json.dump() + "\n";
  adapter.modules_ = reader.modules(device);
  adapter.replacements_ = reader.replacements();
  reader.refuse_the_rest();
  return adapter;
}

Adapter Adapter::load(const Checkpoint& checkpoint, const fs::path& folder) { return read(checkpoint, folder, cpu()); }

Adapter Adapter::load_trainable(const Checkpoint& checkpoint, const fs::path& folder, Device& device) {
  Adapter adapter = read(checkpoint, folder, device);
  if (!adapter.replacements_.empty()) {
    fail<UnsupportedError>("{} replaces whole weights, such as {}, and so can be run but not trained further",
                           folder.string(), adapter.replacements_.begin()->first);
  }
  if (JsonValue::parse(adapter.config_, kAdapterConfigName).get_or("lora_dropout", 0.0) != 0) {
    log(LogLevel::warning, "{} was trained with lora_dropout, and will go on without", folder.string());
  }
  adapter.is_trainable_ = true;
  return adapter;
}

}  // namespace treadle
