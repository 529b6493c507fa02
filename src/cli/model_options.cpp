#include "cli/model_options.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/progress_bar.h"
#include "cli/plugin_option.h"
#include "conformance/strict/strict_device.h"
#include "core/timeline.h"

namespace treadle::cli {
namespace {

constexpr int kMaxThreads = 1024;

/// Lets TREADLE_KV_TYPE stand in for --kv-type, and so on.
void with_variable(Option& option) {
  option.variable = "TREADLE_" + upper_case(option.names.substr(option.names.find("--") + 2));
  std::ranges::replace(option.variable, '-', '_');
}

std::vector<double> parse_shares(const std::string& text) {
  std::vector<double> shares;
  for (const std::string& item : comma_separated(text)) shares.push_back(parse_number<float>(item));
  return shares;
}

/// Keeps all the plans so far in a file.
PlanObserver plan_writer(const std::string& path) {
  return [path, text = std::make_shared<std::string>()](const std::string& title, const Program& program) {
    *text += fmt::format("// {}\n{}\n", title, path.ends_with(".dot") ? program.graphviz() : program.describe());
    write_file(path, *text);
  };
}

}  // namespace

void declare_strict(Options& options, bool& strict) {
  with_variable(options.flag("--strict", strict, "Check each launch against the contract of a back end. This is slow"));
}

Device& open_checked(const std::string& name, const DeviceOptions& options, bool strict) {
  Device& device = open_device(name, options);
  return strict ? conformance::strictly(device) : device;
}

std::filesystem::path fetch_model(const std::string& model, ModelFiles needed) {
  ProgressBar bar;
  return resolve_model(model, needed, bar.callback());
}

Checkpoint open_checkpoint(const std::string& model, const std::optional<std::string>& adapter) {
  return open_adapted(model, adapter, fetch_model);
}

void warn_of_unread_adapter(std::string_view flag) {
  if (!environment("TREADLE_LORA")) return;
  log(LogLevel::warning, "TREADLE_LORA has no effect on this command. To use that adapter, give it to {}", flag);
}

void ModelOptions::declare(Options& options) {
  options.argument("MODEL", model, kModelHelp);
  declare_all_but_model(options);
}

void ModelOptions::declare_all_but_model(Options& options) {
  with_variable(options.number("-t,--threads", device_options.threads, {1, kMaxThreads},
                               "Default: the cores that are to be had"));
  with_variable(options.text("--device", "NAME,...", device_names,
                             "See `treadle devices`. Several share the layers. Default: cpu"));
  declare_plugin_option(options);
  with_variable(options.parsed("--split", "N,...", shares, parse_shares,
                               "Each device's or rank's share of the layers. Default: by free memory"));
  with_variable(
      options.text("--isa", "NAME", device_options.isa, "generic, avx2, avx512 or neon. Default: the CPU's best"));
  declare_memory(options);

  // Options take effect in this order, so that --eager wins over --no-fuse.
  const auto execute = [this](Execution way) { return [this, way](const std::string&) { engine.execution = way; }; };
  with_variable(options.value("--no-fuse", "", "Turn off fusion", execute(Execution::unfused)));
  with_variable(options.value("--eager", "", "Turn off replay, and with it fusion", execute(Execution::eager)));
  declare_strict(options, strict);
  options.value("--trace", "FILE", "Write each kernel's time for Perfetto. This slows a device", start_timeline);
  with_variable(options.value("--dump-plan", "FILE",
                              "Write each step and its device; for Graphviz if FILE ends in .dot",
                              [this](const std::string& path) {
                                if (engine.execution == Execution::eager) fail<UsageError>("--eager makes no plan");
                                engine.on_plan = plan_writer(path);
                              }));
}

void ModelOptions::declare_memory(Options& options) {
  MemoryOptions& memory = engine.memory;
  with_variable(
      options.parsed("--quantize", "TYPE", memory.weight_type, parse_weight_type, "Convert the weights while loading"));
  with_variable(options.text("--lora", "ADAPTER", adapter, kAdapterHelp));
  with_variable(
      options.parsed("--kv-type", "TYPE", memory.kv_type, parse_kv_type, "f16 (the default), f32, bf16 or q8_0"));
  with_variable(options.number("-c,--context", memory.context, {1}, "The longest sequence"));
  with_variable(options.number("--chunk", engine.chunk, {1},
                               fmt::format("The most tokens in one step. Default: {}", engine.chunk)));
}

Devices ModelOptions::devices() const {
  Devices devices = devices_of_rank();
  devices.check();
  return devices;
}

Devices ModelOptions::devices_of_rank() const {
  Devices devices = open_devices(device_names, shares, device_options);
  if (strict) {
    for (Device*& device : devices.all) device = &conformance::strictly(*device);
  }
  return devices;
}

}  // namespace treadle::cli
