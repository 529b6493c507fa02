// slot_conv and slot_scan, on the loops of causal_conv and state_scan. A task takes some columns through the tokens of
// one sequence.

#include "ops/slot_recurrence.h"

#include <algorithm>
#include <span>
#include <vector>

#include "backends/cpu/isa/recurrent.h"
#include "backends/cpu/rows.h"
#include "ops/checks.h"

namespace treadle::cpu_backend {
namespace {

/// The tokens of one sequence.
struct Run {
  std::int64_t first;
  std::int64_t count;
  std::int64_t slot;
  bool starts_from_zeros;
};

class SlotKernel : public CpuKernel {
 protected:
  SlotKernel(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        spec_(spec),
        zeros_(state().shape[-1]),
        runs_(scratch().add<Run>(spec.inputs.back().shape[0])) {}

  const NodeSpec& spec() const { return spec_; }
  const Layout& state() const { return spec_.outputs[1]; }
  const RecurrentKernels& kernels() const { return *context().isa->recurrent; }

  /// As many as a row of the state has.
  const float* zeros() const { return zeros_.data(); }

  static float* floats(Address address) { return reinterpret_cast<float*>(address.host()); }

  /// Calls visit(run, part, thread) for each of `parts` of each run. `cost` is that of one token of one part.
  template <class Visit>
  void for_each_part(const Launch& launch, std::int64_t parts, std::int64_t cost, const Visit& visit) const {
    const std::span<const Run> runs = find_runs(launch);
    if (runs.empty()) return;
    const std::int64_t mean_count = (runs.back().first + runs.back().count) / std::ssize(runs);
    for_each_row(context(), std::ssize(runs) * parts, (mean_count + 1) * cost,
                 [&](std::int64_t index, int thread) { visit(runs[index / parts], index % parts, thread); });
  }

 private:
  std::int64_t integer(const Launch& launch, std::size_t input, std::int64_t token) const {
    return reinterpret_cast<const std::int32_t*>(launch.inputs[input].host())[token * spec_.inputs[input].strides[0]];
  }

  std::span<const Run> find_runs(const Launch& launch) const {
    const std::size_t slots = spec_.inputs.size() - 1;
    const std::size_t positions = slots - 1;
    Run* runs = runs_.in(launch);
    std::size_t count = 0;
    for (std::int64_t token = 0, tokens = live_count(launch, spec_.inputs[slots].shape[0]); token < tokens; ++token) {
      const std::int64_t slot = integer(launch, slots, token);
      const std::int64_t position = integer(launch, positions, token);
      if (count > 0 && runs[count - 1].slot == slot && position == integer(launch, positions, token - 1) + 1) {
        ++runs[count - 1].count;
        continue;
      }
      ops::require_index(spec_.op.name(), "slot", slot, state().shape[0]);
      if (std::ranges::find(runs, runs + count, slot, &Run::slot) != runs + count) {
        fail<ValueError>("{}: the tokens of slot {} are not neighbours in order", spec_.op.name(), slot);
      }
      runs[count++] = {token, 1, slot, position == 0};
    }
    return {runs, count};
  }

  NodeSpec spec_;
  std::vector<float> zeros_;
  ScratchPlan::Part<Run> runs_;
};

class SlotConv final : public SlotKernel {
 public:
  SlotConv(const Context& context, const NodeSpec& spec) : SlotKernel(context, spec) {}

  void launch(const Launch& launch) const override {
    for_each_part(launch, ceil_divide(channels(), kPiece), kPiece * (carried() + 1),
                  [&](const Run& run, std::int64_t part, int /*thread*/) { convolve(launch, run, part * kPiece); });
  }

 private:
  using Op = ops::SlotConv;

  std::int64_t carried() const { return state().shape[1]; }
  std::int64_t channels() const { return state().shape[2]; }

  void convolve(const Launch& launch, const Run& run, std::int64_t first) const {
    const std::int64_t count = std::min(kPiece, channels() - first);
    const auto row = [&](int input, std::int64_t index) {
      return floats(launch.inputs[input]) + index * spec().inputs[input].strides[0] + first;
    };
    const auto kept = [&](std::int64_t step) {
      return floats(launch.outputs[1]) + (run.slot * carried() + step) * channels() + first;
    };
    // Its steps are counted over the state, and then the input.
    const auto history = [&](std::int64_t step) -> const float* {
      if (step >= carried()) return row(Op::kInput, run.first + step - carried());
      return run.starts_from_zeros ? zeros() : kept(step);
    };
    for (std::int64_t t = 0; t < run.count; ++t) {
      float* sums = floats(launch.outputs[0]) + (run.first + t) * channels() + first;
      for (std::int64_t tap = 0; tap <= carried(); ++tap) {
        kernels().add_product(history(t + tap), row(Op::kTaps, tap), sums, count, tap == 0);
      }
    }
    for (std::int64_t step = 0; step < carried(); ++step) std::copy_n(history(run.count + step), count, kept(step));
  }
};

class SlotScan final : public SlotKernel {
 public:
  SlotScan(const Context& context, const NodeSpec& spec)
      : SlotKernel(context, spec),
        form_(spec.op.as<ops::SlotScan>()->form),
        strip_(scratch().add<float>(strip_floats(), context.threads)),
        rates_(scratch().add<float>(strip_floats(), context.threads)) {}

  void launch(const Launch& launch) const override {
    const std::int64_t strips = ceil_divide(values(), kernels().strip_columns);
    for_each_part(launch, heads() * strips, strip_floats(), [&](const Run& run, std::int64_t part, int thread) {
      const std::int64_t head = part / strips;
      float* matrix = floats(launch.outputs[1]) + (run.slot * heads() + head) * keys() * values();
      kernels().scan(
          head_of(launch, run, head, matrix),
          {.first_column = part % strips * kernels().strip_columns,
           .output = {floats(launch.outputs[0]) + (run.first * heads() + head) * values(), heads() * values()},
           .state = {matrix, values()},
           .strip = strip_.in(launch, thread),
           .rates = rates_.in(launch, thread)});
    });
  }

 private:
  using In = ops::ScanInputs;

  std::int64_t heads() const { return state().shape[1]; }
  std::int64_t keys() const { return state().shape[2]; }
  std::int64_t values() const { return state().shape[3]; }
  std::int64_t strip_floats() const { return keys() * kernels().strip_columns; }

  ScanHead head_of(const Launch& launch, const Run& run, std::int64_t head, const float* matrix) const {
    ScanHead result{.form = form_,
                    .time = run.count,
                    .keys = keys(),
                    .values = values(),
                    .decay_stride = spec().inputs[In::kDecay].strides[2]};
    for (int input = 0; input + 2 < std::ssize(spec().inputs); ++input) {
      const Layout& layout = spec().inputs[input];
      const float* base = floats(launch.inputs[input]);
      HeadRows<const float>& rows = result.inputs[input];
      if (input == In::kState) {
        rows = {run.starts_from_zeros ? zeros() : matrix, run.starts_from_zeros ? 0 : values()};
      } else if (form_ == ops::ScanForm::selective && input == In::kRate) {
        rows = {base + head * layout.strides[0], layout.strides[1]};
      } else {
        rows = {base + run.first * layout.strides[0] + head % layout.shape[1] * layout.strides[1], layout.strides[0]};
      }
    }
    return result;
  }

  ops::ScanForm form_;
  ScratchPlan::Part<float> strip_;
  ScratchPlan::Part<float> rates_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_slot_conv(const Context& context, const NodeSpec& spec) {
  return std::make_unique<SlotConv>(context, spec);
}

std::unique_ptr<Kernel> prepare_slot_scan(const Context& context, const NodeSpec& spec) {
  return std::make_unique<SlotScan>(context, spec);
}

}  // namespace treadle::cpu_backend
