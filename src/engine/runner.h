#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cache_placement.h"
#include "engine/packed_inputs.h"
#include "engine/stepper.h"
#include "models/config.h"
#include "models/layer_devices.h"
#include "models/model.h"
#include "treadle/program.h"

namespace treadle {

enum class Execution : std::uint8_t { fused, unfused, eager };

/// Is shown each program once it is compiled, with a title that says which steps it serves.
using PlanObserver = std::function<void(const std::string& title, const Program& program)>;

/// Runs steps through a model, and owns the layers' state.
///
/// The model is traced once for each bucket of tokens and of wanted rows, when that is first met. All else about a step
/// is data, so a step in a known bucket allocates and compiles nothing. So is an encoder for each bucket of a source's
/// length: it takes a source whole, just before the first step of its decoder.
///
/// If the head lies apart from the last layer, it is left to the caller, and hidden states take the place of logits.
class Runner final : public Stepper {
 public:
  Runner(std::shared_ptr<const Model> model, const ModelConfig& config, const SchedulerLimits& limits, DType kv_type,
         Execution execution, const LayerDevices& devices, PlanObserver observer);

  std::int64_t depth() const override { return 1; }
  StepId start(std::span<const Slice> step) override;
  std::span<const LogitRow> finish(StepId /*step*/) override { return inputs_.rows(); }
  void read_logits(std::int64_t row, std::span<float> logits) const override;
  void copy_slot(PageId from, PageId to) override;

  /// Compiles a function of captured tensors in the way of the steps, and shows it to the observer.
  Program compile(const std::string& title, const std::function<std::vector<Tensor>()>& function) const;

  /// One entry for each layer, on that layer's device, or on the host if that runs any op of it.
  std::span<const LayerCache> cache() const { return cache_.stored; }

 private:
  struct Plan {
    Tensor logits;
    Program program;
  };

  Tensor forward(const Bucket& bucket) const;
  Plan& plan_for(const Bucket& exact);

  void encode(const Sequence& sequence);
  /// Runs the staged source through the encoder, and into each layer's pages.
  void store_source(std::int64_t tokens);

  std::shared_ptr<const Model> model_;
  bool has_head_;
  std::vector<LayerState> states_;
  std::int64_t context_;
  std::int64_t chunk_;
  Execution execution_;
  CompileOptions compile_options_;
  PlanObserver observer_;
  PlacedCache cache_;
  StepInputs inputs_;
  /// Has a row for each token of the largest step. In host memory, that takes up room only once a step wants it.
  Tensor logits_;
  std::map<Bucket, Plan> plans_;
  StepId last_step_ = 0;

  /// Only for an encoder-decoder.
  std::optional<PackedInputs> source_inputs_;
  std::map<std::int64_t, Program> source_plans_;
};

}  // namespace treadle
