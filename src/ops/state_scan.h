#pragma once

#include "core/op.h"
#include "ops/state_scan_form.h"

namespace treadle::ops {

/// ScanInputs give (output, state). All are f32, with a last stride of 1 but for the decay.
///
///     v, step, output       [batch, time, heads, values]
///     q, k, decay, a, b     [batch, time, groups, keys], each with its own count of groups, which divides the heads
///     state, rate           [batch, heads, keys, values]
struct StateScan {
  static constexpr std::string_view kName = "state_scan";
  ScanForm form;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// The inputs of StateScan, then the gradients of its two results, give a gradient for each of those inputs. Where an
/// input has groups, its gradient has the heads, yet to be summed.
struct StateScanBackward {
  static constexpr std::string_view kName = "state_scan_backward";
  ScanForm form;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// Whether an input has the shape of the state, and so no axis for time.
inline bool is_matrix_input(ScanForm form, int input) {
  return input == ScanInputs::kState || (form == ScanForm::selective && input == ScanInputs::kRate);
}

/// Throws ValueError unless the last stride is 1.
void require_whole_rows(std::string_view op, std::string_view role, const Layout& input);

/// `x`, or a copy whose last stride is 1.
Tensor with_whole_rows(const Tensor& x);

/// Applies StateScan, after copying the inputs whose last stride it does not take.
std::vector<Tensor> state_scan(ScanForm form, std::vector<Tensor> inputs);

}  // namespace treadle::ops
