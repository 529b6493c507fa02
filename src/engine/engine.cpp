#include "engine/engine.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "models/family.h"
#include "models/weights.h"

namespace treadle {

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
    : scheduler_(outline.limits),
      runner_(load_model(checkpoint, outline.devices, options.memory.weight_type, limits().context),
              checkpoint.config(), limits(), options.memory.kv_type, options.execution, outline.devices,
              options.on_plan),
      logits_(limits().vocabulary) {}

std::span<const LogitRow> Engine::run(std::span<const Slice> planned) {
  rows_ = {};  // in case the step throws
  try {
    rows_ = runner_.run(planned);
  } catch (...) {
    scheduler_.abandon();
    throw;
  }
  scheduler_.advance();
  return rows_;
}

std::span<float> Engine::logits(std::int64_t row) {
  if (row < 0 || row >= std::ssize(rows_)) fail<IndexError>("the last step gave no row {} of logits", row);
  runner_.read_logits(row, logits_);
  if (!std::all_of(logits_.begin(), logits_.end(), [](float logit) { return std::isfinite(logit); })) {
    fail<ValueError>(
        "the logits at position {} are not finite. The weights may be damaged, or need a KV cache of type f32",
        rows_[row].position);
  }
  return logits_;
}

}  // namespace treadle
