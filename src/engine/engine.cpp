#include "engine/engine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "models/family.h"
#include "models/weights.h"

namespace treadle {

std::shared_ptr<const Model> load_for_engine(const Checkpoint& checkpoint, const LayerDevices& devices,
                                             const EngineOptions& options, std::int64_t context) {
  return load_model(checkpoint, devices, options.memory.weight_type, context);
}

Engine::Outline::Outline(const Checkpoint& checkpoint, const Devices& given, const EngineOptions& options) {
  const ModelConfig& config = checkpoint.config();
  if (config.family->structure == Structure::encoder) {
    fail<UnsupportedError>("a {} model is an encoder: it embeds or ranks texts, and predicts no next token",
                           config.family->name);
  }
  const std::vector<MemoryBudget> budgets = split_layers(checkpoint, given, options.memory, options.chunk);
  limits = fit_memory(checkpoint, options.memory, budgets, options.chunk).limits;
  devices = place_layers(budgets, given);
}

Engine::Engine(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options)
    : Engine(checkpoint, options, Outline(checkpoint, devices, options)) {}

Engine::Engine(const Checkpoint& checkpoint, const EngineOptions& options, const Outline& outline)
    : Engine(outline.limits,
             std::make_unique<Runner>(load_for_engine(checkpoint, outline.devices, options, outline.limits.context),
                                      checkpoint.config(), outline.limits, options.memory.kv_type, options.execution,
                                      outline.devices, options.on_plan)) {}

Engine::Engine(const SchedulerLimits& limits, std::unique_ptr<Stepper> stepper)
    : scheduler_(limits), stepper_(std::move(stepper)), logits_(limits.vocabulary) {}

std::span<const LogitRow> Engine::step() {
  const std::span<const Slice> planned = scheduler_.plan();
  rows_ = {};
  return planned.empty() ? rows_ : finish(start_planned(planned));
}

StepId Engine::start_planned(std::span<const Slice> planned) {
  rows_ = {};
  try {
    const StepId step = stepper_->start(planned);
    scheduler_.advance();
    return step;
  } catch (...) {
    scheduler_.abandon();
    throw;
  }
}

std::span<const LogitRow> Engine::finish(StepId step) {
  rows_ = {};  // in case it throws
  rows_ = stepper_->finish(step);
  return rows_;
}

std::span<float> Engine::logits(std::int64_t row) {
  if (row < 0 || row >= std::ssize(rows_)) fail<IndexError>("the last step gave no row {} of logits", row);
  stepper_->read_logits(row, logits_);
  if (!std::all_of(logits_.begin(), logits_.end(), [](float logit) { return std::isfinite(logit); })) {
    fail<ValueError>(
        "the logits at position {} are not finite. The weights may be damaged, or need a KV cache of type f32",
        rows_[row].position);
  }
  return logits_;
}

}  // namespace treadle
