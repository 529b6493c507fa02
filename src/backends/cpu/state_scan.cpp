// state_scan and its backward op: each task takes a head, or a strip of one, through all steps.

#include "ops/state_scan.h"

#include <cmath>

#include "backends/cpu/isa/recurrent.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

using In = ops::ScanInputs;

/// What both directions share: the sizes, and where a head lies in each operand.
class HeadKernel : public CpuKernel {
 protected:
  HeadKernel(const Context& context, const NodeSpec& spec, ops::ScanForm form, std::size_t scan_inputs)
      : CpuKernel(context), spec_(spec), form_(form), scan_inputs_(static_cast<int>(scan_inputs)) {}

  const RecurrentKernels& kernels() const { return *context().isa->recurrent; }
  int scan_inputs() const { return scan_inputs_; }
  std::int64_t all_heads() const { return state()[0] * state()[1]; }
  std::int64_t time() const { return spec_.inputs[In::kV].shape[1]; }
  std::int64_t values() const { return state()[3]; }
  std::int64_t strip_floats() const { return state().count() == 0 ? 0 : state()[2] * kernels().strip_columns; }
  std::int64_t strip_cost() const { return (time() + 1) * strip_floats(); }
  bool is_matrix(int input) const { return ops::is_matrix_input(form_, input); }

  ScratchPlan::Part<float> add_strips(std::int64_t count) {
    return scratch().add<float>(count * strip_floats(), context().threads);
  }

  HeadRows<const float> input(const Launch& launch, int index, bool is_matrix, std::int64_t head) const {
    const HeadRows<float> found = rows(spec_.inputs[index], launch.inputs[index], is_matrix, head);
    return {found.first, found.stride};
  }

  HeadRows<float> output(const Launch& launch, int index, bool is_matrix, std::int64_t head) const {
    return rows(spec_.outputs[index], launch.outputs[index], is_matrix, head);
  }

  /// `head` counts those of all sequences.
  ScanHead head_at(const Launch& launch, std::int64_t head) const {
    ScanHead result{.form = form_,
                    .time = time(),
                    .keys = state()[2],
                    .values = values(),
                    .decay_stride = spec_.inputs[In::kDecay].strides[3]};
    for (int index = 0; index < scan_inputs_; ++index)
      result.inputs[index] = input(launch, index, is_matrix(index), head);
    return result;
  }

 private:
  const Shape& state() const { return spec_.inputs[In::kState].shape; }

  HeadRows<float> rows(const Layout& layout, Address address, bool is_matrix, std::int64_t head) const {
    if (layout.shape.count() == 0) return {};
    const std::int64_t heads = state()[1];
    const int head_axis = is_matrix ? 1 : 2;
    const std::int64_t group = head % heads / (heads / layout.shape[head_axis]);
    auto* base = reinterpret_cast<float*>(address.host());
    return {base + head / heads * layout.strides[0] + group * layout.strides[head_axis],
            layout.strides[is_matrix ? 2 : 1]};
  }

  NodeSpec spec_;
  ops::ScanForm form_;
  int scan_inputs_;
};

class StateScan final : public HeadKernel {
 public:
  StateScan(const Context& context, const NodeSpec& spec)
      : HeadKernel(context, spec, spec.op.as<ops::StateScan>()->form, spec.inputs.size()),
        strip_(add_strips(1)),
        rates_(add_strips(1)) {}

  void launch(const Launch& launch) const override {
    const std::int64_t strips = ceil_divide(values(), kernels().strip_columns);
    for_each_row(context(), all_heads() * strips, strip_cost(), [&](std::int64_t index, int thread) {
      const std::int64_t head = index / strips;
      kernels().scan(head_at(launch, head), {.first_column = index % strips * kernels().strip_columns,
                                             .output = output(launch, 0, false, head),
                                             .state = output(launch, 1, true, head),
                                             .strip = strip_.in(launch, thread),
                                             .rates = rates_.in(launch, thread)});
    });
  }

 private:
  ScratchPlan::Part<float> strip_;
  ScratchPlan::Part<float> rates_;
};

class StateScanBackward final : public HeadKernel {
 public:
  StateScanBackward(const Context& context, const NodeSpec& spec)
      : HeadKernel(context, spec, spec.op.as<ops::StateScanBackward>()->form, spec.outputs.size()),
        segment_(static_cast<std::int64_t>(std::sqrt(time())) + 1),
        checkpoints_(add_strips(time() / segment_ + 1)),
        states_(add_strips(segment_)),
        strip_gradient_(add_strips(1)),
        rates_(add_strips(1)),
        rate_gradient_(add_strips(1)) {}

  void launch(const Launch& launch) const override {
    for_each_row(context(), all_heads(), strip_cost(), [&](std::int64_t head, int thread) {
      ScanBackCall call{.output_gradient = input(launch, scan_inputs(), false, head),
                        .state_gradient = input(launch, scan_inputs() + 1, true, head),
                        .segment = segment_,
                        .checkpoints = checkpoints_.in(launch, thread),
                        .states = states_.in(launch, thread),
                        .strip_gradient = strip_gradient_.in(launch, thread),
                        .rates = rates_.in(launch, thread),
                        .rate_gradient = rate_gradient_.in(launch, thread)};
      for (int index = 0; index < scan_inputs(); ++index) {
        call.gradients[index] = output(launch, index, is_matrix(index), head);
      }
      kernels().scan_back(head_at(launch, head), call);
    });
  }

 private:
  std::int64_t segment_;
  ScratchPlan::Part<float> checkpoints_;
  ScratchPlan::Part<float> states_;
  ScratchPlan::Part<float> strip_gradient_;
  ScratchPlan::Part<float> rates_;
  ScratchPlan::Part<float> rate_gradient_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_state_scan(const Context& context, const NodeSpec& spec) {
  return std::make_unique<StateScan>(context, spec);
}

std::unique_ptr<Kernel> prepare_state_scan_backward(const Context& context, const NodeSpec& spec) {
  return std::make_unique<StateScanBackward>(context, spec);
}

}  // namespace treadle::cpu_backend
