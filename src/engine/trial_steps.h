#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "engine/engine.h"

namespace treadle {

/// Each with its name.
using TrialSteps = std::vector<std::pair<std::string, std::function<void()>>>;

/// Loads a model of any structure, and returns steps that run it on so many tokens, drawn from the seed: "prompt" and
/// then "decoding", or "text" for a model that predicts no tokens. They own the model, and may be run in order again
/// and again. The context is no longer than they need, unless the options say. Throws what loading does, and LimitError
/// if the tokens do not fit.
TrialSteps trial_steps(const Checkpoint& checkpoint, const Devices& devices, EngineOptions options, std::int64_t tokens,
                       std::uint64_t seed);

}  // namespace treadle
