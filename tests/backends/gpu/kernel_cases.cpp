// Runs the cheapest harness case that launches each kernel of each variant, for a memory checker to watch.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "backends/gpu/embedded.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/opencl/opencl_driver.h"
#include "backends/gpu/source.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/shared_library.h"
#include "conformance/inputs.h"
#include "conformance/operands.h"
#include "core/apply.h"
#include "ops/peak.h"

namespace treadle::conformance {
namespace {

constexpr std::string_view kUsage =
    "usage: kernel_cases [--list] [--one-variant] [--inlined] [--all-but] [KERNEL...]\n"
    "  Runs cases on opencl:0 with no pool, for all kernels or those named. --list only chooses them.\n"
    "  --one-variant runs each kernel once, and not for each weight format.\n"
    "  --inlined lets oclgrind, whose library OCL_ICD_VENDORS names, run kernels that it has optimised.\n";

/// A kernel's name, and the hash of its variant's source.
using KernelId = std::pair<std::string, std::size_t>;

/// What a run of a case did.
struct Usage {
  std::set<KernelId> kernels;
  /// The items launched and the bytes allocated.
  std::int64_t cost = 0;
};

/// Passes for a device, but only notes what it is asked to do.
class DryDriver final : public gpu::Driver {
 public:
  DryDriver(gpu::DriverInfo info, Usage& usage) : info_(std::move(info)), usage_(usage) { info_.captures = ""; }

  const gpu::DriverInfo& info() const override { return info_; }

  std::unique_ptr<gpu::Memory> allocate(std::int64_t bytes) override {
    usage_.cost += bytes;
    return std::make_unique<gpu::Memory>();
  }

  std::unique_ptr<gpu::Module> compile(const std::string& source) override {
    return std::make_unique<DryModule>(std::hash<std::string>()(source));
  }

  void launch(const gpu::Dispatch& dispatch) override {
    const auto& function = static_cast<const DryFunction&>(*dispatch.function);
    usage_.kernels.insert(function.id);
    usage_.cost += dispatch.groups * function.group_size;
  }

  void download(gpu::Region /*source*/, std::span<std::byte> bytes) override { std::ranges::fill(bytes, std::byte{}); }

  std::unique_ptr<gpu::Module> load(std::span<const std::byte>) override { return nullptr; }
  void copy(gpu::Region, gpu::Region, std::int64_t) override {}
  void upload(std::span<const std::byte>, gpu::Region) override {}
  void finish() override {}
  void begin_capture() override {}
  std::unique_ptr<gpu::Capture> end_capture() override { return nullptr; }
  bool reaches(Driver&) override { return false; }
  std::unique_ptr<gpu::Event> make_event() override { return nullptr; }
  void signal(gpu::Event&) override {}
  void wait(const gpu::Event&) override {}
  void copy_from(Driver&, gpu::Region, gpu::Region, std::int64_t) override {}

 private:
  struct DryFunction final : gpu::Function {
    DryFunction(KernelId own_id, int size) : id(std::move(own_id)), group_size(size) {}

    KernelId id;
    int group_size;
  };

  struct DryModule final : gpu::Module {
    explicit DryModule(std::size_t hash) : source_hash(hash) {}

    std::unique_ptr<gpu::Function> function(const std::string& name, int group_size) override {
      return std::make_unique<DryFunction>(KernelId{name, source_hash}, group_size);
    }
    std::vector<std::byte> binary() const override { return {}; }

    std::size_t source_hash;
  };

  gpu::DriverInfo info_;
  Usage& usage_;
};

/// A way of running a case. Fused kernels appear only in a program, and only eagerly has each value its own buffer.
struct Run {
  const Case* test_case;
  bool is_compiled;

  auto operator<=>(const Run&) const = default;

  std::string label() const { return test_case->label() + (is_compiled ? ", compiled" : ""); }

  void on(Device& device, const Operands& operands) const {
    const std::vector<Tensor> inputs = place(operands, device);
    is_compiled ? Program(test_case->function, inputs).run(inputs) : test_case->function(inputs);
    device.finish();
  }
};

gpu::Settings checkable_settings() {
  gpu::Settings settings = gpu::Settings::from_environment();
  settings.pool = gpu::PoolKind::none;
  settings.kernel_cache = false;
  return settings;
}

/// The cheapest run for each kernel. At any cost, an eager one is preferred, and then one with work for a whole group.
std::map<KernelId, Run> choose_runs(const Cases& cases, const gpu::DriverInfo& info, bool one_variant) {
  // Kernels stay in a cache, and keep their driver.
  static Usage usage;
  const auto dry = gpu::make_gpu_device(std::make_unique<DryDriver>(info, usage), checkable_settings());
  std::map<KernelId, Run> runs;
  std::map<KernelId, std::tuple<bool, bool, std::int64_t>> costs;
  for (const Case& test_case : cases) {
    const Operands operands = draw_operands(test_case, 1);
    const auto size_of = [](const Operand& operand) { return operand.tensor.shape().count(); };
    const bool is_trivial = operands.empty() || std::ranges::count(operands, 0, size_of) > 0 ||
                            size_of(std::ranges::max(operands, {}, size_of)) <= gpu::Variant::kGroupSize;
    for (const Run run : {Run{&test_case, false}, Run{&test_case, true}}) {
      usage = {};
      try {
        run.on(*dry, operands);
      } catch (const UnsupportedError&) {
        continue;
      }
      const std::tuple cost(run.is_compiled, is_trivial, usage.cost);
      for (KernelId kernel : usage.kernels) {
        if (one_variant) kernel.second = 0;
        if (costs.contains(kernel) && costs[kernel] <= cost) continue;
        costs[kernel] = cost;
        runs[kernel] = run;
      }
    }
  }
  return runs;
}

/// With the kernels that measure a device's ceilings, which have no results to test.
Cases checkable_cases() {
  Cases cases = all_cases();
  for (const ops::Resource resource : {ops::Resource::bytes, ops::Resource::f32_macs, ops::Resource::int8_macs}) {
    add_timed(
        cases, "peak", fmt::format("resource={}", static_cast<int>(resource)),
        [](Random& random) -> Operands { return {floats(random, {5000})}; },
        [resource](std::span<const Tensor> in) { return as_list(apply(ops::Peak{resource, 1, 2}, {in[0]})); });
  }
  return cases;
}

std::set<std::string> kernels_in_sources() {
  constexpr std::string_view kStart = "KERNEL void ";
  std::set<std::string> names;
  for (const gpu::EmbeddedFile& file : gpu::embedded_files()) {
    for (std::size_t at = file.text.find(kStart); at != file.text.npos; at = file.text.find(kStart, at)) {
      at += kStart.size();
      names.emplace(file.text.substr(at, file.text.find('(', at) - at));
    }
  }
  return names;
}

/// Inlining leaves notes on aliasing that oclgrind 21.10 takes for unknown functions. Only an option of LLVM stops it.
void allow_inlining_in_oclgrind() {
  void (*parse)(int, const char* const*, const char*) = nullptr;
  SharedLibrary({environment("OCL_ICD_VENDORS").value().c_str()}).bind(parse, "LLVMParseCommandLineOptions");
  const std::array arguments{"kernel_cases", "-enable-noalias-to-md-conversion=false"};
  parse(static_cast<int>(arguments.size()), arguments.data(), "");
}

/// Those that are named, or all the others. With no name, all.
std::set<std::string> kernels_meant(const std::set<std::string>& named, bool all_but) {
  if (!named.empty() && !all_but) return named;
  std::set<std::string> others = kernels_in_sources();
  for (const std::string& name : named) {
    if (others.erase(name) == 0) fail<ValueError>("there is no kernel {}", name);
  }
  return others;
}

int run_cases(std::set<std::string> wanted) {
  if (wanted.contains("--help")) return fmt::print(stderr, "{}", kUsage), 2;
  const bool only_lists = wanted.erase("--list") > 0;
  const bool one_variant = wanted.erase("--one-variant") > 0;
  if (wanted.erase("--inlined") > 0) allow_inlining_in_oclgrind();
  const bool all_but = wanted.erase("--all-but") > 0;
  wanted = kernels_meant(wanted, all_but);
  std::set<std::string> missing = wanted;
  if (missing.empty()) fail<ValueError>("no kernel was found in the sources");

  std::unique_ptr<gpu::Driver> driver = gpu::kOpenCl.open(0);
  fmt::print("{}\n", driver->info().description);
  const Cases cases = checkable_cases();
  std::map<Run, std::vector<std::string>> chosen;
  for (const auto& [kernel, run] : choose_runs(cases, driver->info(), one_variant)) {
    if (wanted.contains(kernel.first)) chosen[run].push_back(kernel.first);
    missing.erase(kernel.first);
  }

  const std::unique_ptr<Device> device = gpu::make_gpu_device(std::move(driver), checkable_settings());
  for (const auto& [run, kernels] : chosen) {
    fmt::print("{}: {}\n", fmt::join(kernels, " "), run.label());
    std::fflush(stdout);
    if (!only_lists) run.on(*device, draw_operands(*run.test_case, 1));
  }
  if (!missing.empty()) fail<ValueError>("no case launches {}", fmt::join(missing, ", "));
  return 0;
}

}  // namespace
}  // namespace treadle::conformance

int main(int argc, char** argv) {
  try {
    return treadle::conformance::run_cases({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
