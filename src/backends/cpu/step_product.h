#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/matrix.h"

namespace treadle::cpu_backend {

/// The product of one weight with a vector for each sequence, which a recurrence makes again at each step of a launch.
class StepProduct {
 public:
  StepProduct(const Context& context, const Layout& weight, std::int64_t batch, ScratchPlan& scratch);

  /// The weight as multiply() takes it: packed into scratch, unless it is packed already.
  const std::byte* pack(const Launch& launch, const std::byte* weight) const;

  void set_input(const Launch& launch, std::int64_t sequence, const float* x) const;
  void multiply(const Launch& launch, const std::byte* packed) const;
  const float* result(const Launch& launch, std::int64_t sequence) const;

 private:
  bool is_streamed() const { return batch_ <= kFewTokens; }
  std::int64_t rows() const { return source_.layout().shape[0]; }

  Context context_;
  Rows source_;
  Panels panels_;
  Matrix matrix_;
  std::int64_t batch_;
  std::int64_t task_rows_;
  std::int64_t sums_stride_;
  ScratchPlan::Part<std::byte> packed_;
  ScratchPlan::Part<std::byte> activations_;
  ScratchPlan::Part<float> sums_;
  ScratchPlan::Part<std::byte> workspace_;
};

}  // namespace treadle::cpu_backend
