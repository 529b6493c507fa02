#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

/// The product of one float weight with a vector for each sequence, which a recurrence makes again at each step of a
/// launch. Each sum is one chain of multiply-adds, whatever the batch and the weight's layout.
class StepProduct {
 public:
  /// `weight` is the launch's input `input`.
  static std::unique_ptr<const StepProduct> make(const Context& context, const Layout& weight, int input,
                                                 std::int64_t batch, ScratchPlan& scratch);
  virtual ~StepProduct() = default;

  /// Once a launch, before the first step.
  virtual void begin(const Launch& launch) const = 0;

  virtual void set_input(const Launch& launch, std::int64_t sequence, const float* x) const = 0;
  virtual void multiply(const Launch& launch) const = 0;
  virtual const float* result(const Launch& launch, std::int64_t sequence) const = 0;
};

}  // namespace treadle::cpu_backend
