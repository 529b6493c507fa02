#include "core/gradient_call.h"

#include "base/fail.h"
#include "core/recorder.h"
#include "core/tensor_data.h"

namespace treadle {

int GradientCall::inputs() const { return static_cast<int>(record_.node.inputs.size()); }

bool GradientCall::wants(int input) const { return input < inputs() && record_.followed[input]; }

const Layout& GradientCall::layout(int input) const { return record_.node.inputs[input].data().layout; }

const Tensor& GradientCall::input(int index) const {
  require_unchanged(record_.node.inputs[index], record_.input_versions[index]);
  return record_.node.inputs[index];
}

const Tensor& GradientCall::output(int index) const {
  require_unchanged(record_.node.outputs[index], record_.output_versions[index]);
  return record_.node.outputs[index];
}

void GradientCall::require_unchanged(const Tensor& operand, std::uint64_t version) const {
  if (operand.data().buffer->version() == version) return;
  fail<ValueError>("{}: its gradient needs {}, which has been written to since; write to a copy instead",
                   record_.node.op.name(), to_string(operand));
}

}  // namespace treadle
