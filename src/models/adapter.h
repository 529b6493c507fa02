#pragma once

// Low-rank adapters: Hu et al., "LoRA". An adapter is held in PEFT's terms, with transformers' names and order of rows,
// whichever kind of file its model came from. It takes effect through Checkpoint::adapt(), and so reaches whatever
// loads or converts that checkpoint:
//
//     Checkpoint checkpoint(path);
//     const auto adapter = std::make_shared<Adapter>(Adapter::fresh(checkpoint, {.rank = 8}, cpu()));
//     checkpoint.adapt(adapter);
//     const auto model = load_model(checkpoint, devices);  // reads adapter->trainable() afresh in every run

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "models/checkpoint.h"

namespace treadle {

/// A matrix of a model that an adapter may change.
struct AdaptableModule {
  /// transformers' whole name, such as "model.layers.0.self_attn.q_proj".
  std::string name;
  ModuleKind kind = ModuleKind::linear;
  /// An embedding's inputs are its rows.
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  /// The module's weight, as the family lists it.
  WeightSpec spec;
  /// The name of the checkpoint's weight that holds it, and where in that. Only a joined one is not the spec's own.
  std::string weight;
  std::int64_t first_row = 0;
};

/// In the family's order. Stacks of experts are not among them.
std::vector<AdaptableModule> adaptable_modules(const Checkpoint& checkpoint);

/// Adds scale * b a x to a module's result.
struct AdaptedModule {
  AdaptableModule module;
  /// f32 [rank, inputs] and [outputs, rank].
  Tensor a;
  Tensor b;
  double alpha = 0;
  /// alpha over the rank, or over its root.
  double scale = 0;
};

struct AdapterSettings {
  std::int64_t rank = 8;
  double alpha = 8;
  /// As PEFT's `target_modules`: each is a module's whole name or its last parts, such as "q_proj". None stands for all
  /// of ModuleKind::linear.
  std::vector<std::string> targets;
  std::uint64_t seed = 0;
  /// For `base_model_name_or_path`.
  std::string base_name;
};

/// Copies share their tensors.
class Adapter {
 public:
  /// A trainable one that changes nothing yet, with PEFT's distributions. A module's draws depend only on the seed and
  /// its name. Throws ValueError for a rank or an alpha out of range, or for a target that names no module,
  /// and UnsupportedError unless the model is a decoder.
  static Adapter fresh(const Checkpoint& checkpoint, const AdapterSettings& settings, Device& device);

  /// From a folder that PEFT or save() wrote, to run or to merge. Throws FileError, FormatError if it is damaged or is
  /// for another model, and UnsupportedError, by name, for a setting that is not implemented.
  static Adapter load(const Checkpoint& checkpoint, const std::filesystem::path& folder);

  /// The same, to train further. It also refuses one that replaces whole weights.
  static Adapter load_trainable(const Checkpoint& checkpoint, const std::filesystem::path& folder, Device& device);

  /// In the family's order.
  const std::vector<AdaptedModule>& modules() const { return modules_; }

  /// If so, a loaded model keeps these very tensors, so it sees what is written to them and a Tape can follow them.
  /// Otherwise it has packed copies. The bits of its results are the same.
  bool is_trainable() const { return is_trainable_; }

  /// Every `a` and `b`, by its name in PEFT's file, and the same in the order of those names.
  std::map<std::string, Tensor> named() const;
  std::vector<Tensor> trainable() const;

  /// Writes adapter_config.json and adapter_model.safetensors, each whole or not at all, and makes the folder if need
  /// be. Only for a trainable one.
  void save(const std::filesystem::path& folder) const;

  /// Whole weights that take the place of the model's, as Checkpoint::tensor() gives them, by GGUF's name.
  const std::map<std::string, Tensor>& replacements() const { return replacements_; }

  /// Whether it adds to or replaces the weight of this name.
  bool changes(const std::string& weight) const;

  /// Where it was loaded from. Empty for a fresh one.
  const std::filesystem::path& folder() const { return folder_; }

 private:
  Adapter() = default;
  static Adapter read(const Checkpoint& checkpoint, const std::filesystem::path& folder, Device& device);

  std::filesystem::path folder_;
  std::vector<AdaptedModule> modules_;
  std::map<std::string, Tensor> replacements_;
  /// The text of adapter_config.json.
  std::string config_;
  bool is_trainable_ = false;
};

}  // namespace treadle
