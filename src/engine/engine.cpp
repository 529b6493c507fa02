#include "engine/engine.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// A longer step would be no faster, and its buffers grow with it.
constexpr std::int64_t kLongestStep = 4096;

SchedulerLimits choose_limits(const Checkpoint& checkpoint, const Device& device, const EngineOptions& options) {
  if (options.chunk < 1) fail<ValueError>("a chunk needs at least 1 token, not {}", options.chunk);
  const MemoryPlan memory = fit_memory(checkpoint, options.memory, describe(device).free_bytes);
  return {.vocabulary = checkpoint.config().vocabulary,
          .context = memory.context,
          .chunk = std::min({options.chunk, memory.pages * kPageTokens, kLongestStep}),
          .pages = memory.pages};
}

}  // namespace

Engine::Engine(const Checkpoint& checkpoint, Device& device, const EngineOptions& options)
    : scheduler_(choose_limits(checkpoint, device, options)),
      runner_(load_model(checkpoint, device, options.memory.weight_type), checkpoint.config(), limits(),
              options.memory.kv_type, options.execution, device),
      logits_(limits().vocabulary) {}

std::span<const LogitRow> Engine::step() {
  rows_ = {};  // in case the step throws
  rows_ = runner_.run(scheduler_.plan());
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
