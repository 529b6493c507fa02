#pragma once

#include <cstdint>
#include <span>

#include "engine/step_inputs.h"

namespace treadle {

/// Counts up from 1.
using StepId = std::int64_t;

/// What runs an engine's steps: a Runner, or several on other hosts. Steps and copies act on the layers' state in the
/// order of the calls. So to the scheduler a step that has started is as good as done, and only its logits come later.
class Stepper {
 public:
  virtual ~Stepper() = default;

  /// How many steps can be under way at once.
  virtual std::int64_t depth() const = 0;

  /// Takes a step that is not empty, and keeps no reference to it.
  virtual StepId start(std::span<const Slice> step) = 0;

  /// Waits for the logits of one of the last depth() steps, and gives up those of earlier ones. The rows last until
  /// the next call of either function. A step that wants none is not waited for.
  virtual std::span<const LogitRow> finish(StepId step) = 0;

  /// Copies one of those rows to the host.
  virtual void read_logits(std::int64_t row, std::span<float> logits) const = 0;

  virtual void copy_slot(PageId from, PageId to) = 0;
};

}  // namespace treadle
