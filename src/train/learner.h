#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "models/adapter.h"
#include "train/example.h"
#include "treadle/optimizers.h"

namespace treadle::train {

struct LearnerOptions {
  float weight_decay = 0;
  /// The largest norm of a step's gradient, or 0 for any.
  float clip = 1;
  /// Whether each layer's values are computed again in the backward pass, and not kept. It changes no bit.
  bool recompute = false;
};

using Passages = std::span<const Passage* const>;

struct StepResult {
  /// The mean over the learned tokens, before the update.
  float loss = 0;
  /// Before clipping.
  float gradient_norm = 0;
};

/// A model with a trainable adapter, its optimiser, and their compiled programs.
///
/// Passages go through the model end to end, as many at a time as fit the engine's `chunk`, and a longer one alone.
/// Every learned token of a step weighs the same, however the step is cut.
class Learner {
 public:
  /// Loads the model of a checkpoint that has been given `adapter`. `between` is called before each run of the model.
  /// If that or anything else throws, state() is all that may still be used.
  Learner(const Checkpoint& checkpoint, const Adapter& adapter, const LayerDevices& devices,
          const EngineOptions& engine, const LearnerOptions& options, std::function<void()> between);

  /// The mean over the learned tokens. Like step(), throws ValueError if a result is not finite.
  float loss(Passages passages);

  StepResult step(Passages passages, double learning_rate);

  /// The adapter's tensors and the optimiser's. Save them, and copy() into them to resume.
  std::map<std::string, Tensor> state() const;

 private:
  /// What a program is compiled for.
  struct Form {
    bool learns = false;
    std::int64_t tokens = 0;
    /// Those that have a loss.
    std::int64_t rows = 0;
    std::int64_t sequences = 0;

    auto operator<=>(const Form&) const = default;
  };

  float mean_loss(Passages passages, bool learns);
  double run(Passages passages, bool learns, float weight);
  Program compile(const std::string& title, const TensorFunction& function, std::span<const Tensor> examples) const;

  // What the programs compute.
  Tensor hidden_states(std::span<const Tensor> inputs) const;
  std::vector<Tensor> token_losses(std::span<const Tensor> inputs, bool learns);
  Tensor head_gradient(const Tensor& hidden, const Tensor& targets, const Tensor& weight, std::vector<Tensor>& losses);
  Tensor update();

  ModelConfig config_;
  Device& device_;
  EngineOptions engine_;
  LearnerOptions options_;
  CompileOptions compile_options_;
  std::function<void()> between_;
  std::unique_ptr<Model> model_;

  std::map<std::string, Tensor> named_;
  std::vector<Tensor> parameters_;
  /// The numbers of those that lie outside the layers, and that the head may therefore read.
  std::vector<std::size_t> outer_;
  /// Of each parameter, over the step so far.
  std::vector<Tensor> gradients_;
  AdamW optimizer_;

  std::map<Form, Program> programs_;
  std::optional<Program> update_;
};

/// About how much memory the values of so many tokens take if they are kept for the backward pass.
std::int64_t kept_bytes(const ModelConfig& config, std::int64_t tokens);

}  // namespace treadle::train
