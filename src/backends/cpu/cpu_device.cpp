#include "backends/cpu/cpu_device.h"

#include <utility>

#include "backends/cpu/dispatch.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/steps.h"
#include "base/fail.h"
#include "base/float_mode.h"
#include "base/machine.h"
#include "core/timeline.h"

namespace treadle {
namespace cpu_backend {
namespace {

const Isa& instruction_set(std::string_view name) {
  std::string names;
  for (const Isa* isa : usable_instruction_sets()) {
    if (name.empty() || name == isa->name) return *isa;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", isa->name);
  }
  fail<DeviceError>("this machine cannot run the instruction set '{}'; it has {}", name, names);
}

/// Puts a kernel on the timeline, whenever one is kept.
class TimedKernel final : public HostKernel {
 public:
  TimedKernel(std::unique_ptr<Kernel> kernel, NodeSpec spec) : kernel_(std::move(kernel)), spec_(std::move(spec)) {}

  std::int64_t scratch_bytes() const override { return kernel_->scratch_bytes(); }

  void launch(const Launch& launch) const override {
    const auto& kernel = static_cast<const HostKernel&>(*kernel_);
    if (!is_timeline_kept()) return kernel.launch(launch);
    const TimelineClock::time_point start = TimelineClock::now();
    kernel.launch(launch);
    note_on_timeline("cpu", spec_.op.name(), spec_, start);
  }

 private:
  std::unique_ptr<Kernel> kernel_;
  NodeSpec spec_;
};

class CpuDevice final : public HostDevice {
 public:
  explicit CpuDevice(const Context& context) : context_(context) { ThreadPool::shared().reserve(context.threads); }

  DeviceInfo describe() const override {
    const Machine machine;
    const std::string description = fmt::format("{} ({}, {} thread{})", machine.cpu_name(), context_.isa->name,
                                                context_.threads, context_.threads == 1 ? "" : "s");
    return {"cpu", description, machine.memory_bytes(), machine.free_bytes(), cpu_instruction_sets()};
  }

  std::int64_t packed_bytes(DType dtype, const Shape& shape) const override {
    const Panels panels(*context_.isa, dtype, shape);
    const std::optional<std::int64_t> bytes = checked_multiply(panels.count(), panels.panel_bytes());
    if (!bytes) fail<MemoryError>("out of memory: {} is too large to pack", to_string(shape));
    return *bytes;
  }

  std::optional<std::string> refusal(const NodeSpec& spec) const override {
    if (prepare_step_of(spec.op.name()) != nullptr) return std::nullopt;
    return "it has no kernel for this op";
  }

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override {
    return std::make_unique<TimedKernel>(prepare_step_of(spec.op.name())(context_, spec), spec);
  }

  void run(std::span<const Launch> launches) override {
    const StandardFloatMode float_mode;
    run_on_host(launches);
  }

 private:
  Context context_;
};

}  // namespace
}  // namespace cpu_backend

std::vector<std::string> cpu_instruction_sets() {
  std::vector<std::string> names;
  for (const cpu_backend::Isa* isa : cpu_backend::usable_instruction_sets()) names.emplace_back(isa->name);
  return names;
}

DeviceOptions resolve_cpu_options(DeviceOptions options) {
  if (options.threads < 0 || options.threads > ThreadPool::kMaxThreads) {
    fail<ValueError>("the CPU takes 1 to {} threads, not {}", ThreadPool::kMaxThreads, options.threads);
  }
  static const int default_threads = std::min(Machine().default_threads(), ThreadPool::kMaxThreads);
  if (options.threads == 0) options.threads = default_threads;
  options.isa = cpu_backend::instruction_set(options.isa).name;
  return options;
}

std::unique_ptr<Device> make_cpu_device(const DeviceOptions& options) {
  return std::make_unique<cpu_backend::CpuDevice>(
      cpu_backend::Context{&cpu_backend::instruction_set(options.isa), options.threads, cpu_core()});
}

}  // namespace treadle
