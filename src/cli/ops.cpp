#include <optional>
#include <string>

#include "backends/plugin/vocabulary.h"
#include "base/fail.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "cli/output.h"
#include "cli/plugin_option.h"
#include "conformance/harness.h"
#include "conformance/nodes/model_harness.h"
#include "conformance/selection.h"
#include "engine/trial_steps.h"
#include "text/tokenizer/pattern.h"

namespace treadle::cli {
namespace {

using conformance::Mode;
using conformance::OutputFormat;

/// The default lengths of a model's prompt. The first leaves dead rows, and is cheap in float64.
constexpr std::int64_t kTestedTokens = 13;
constexpr std::int64_t kTimedTokens = 128;

/// As one word of a shell's command line.
std::string shell_word(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return text + "'";
}

class OpsCommand final : public Command {
 public:
  void declare(Options& options) override {
    constexpr std::string_view kModes =
        "test holds a device's kernels against the reference, and grad its gradients against finite differences; perf "
        "times them; support lists what it takes; list describes the ops, for plug-ins";
    options.choice("MODE", {"test", "grad", "perf", "support", "list"}, mode_, kModes).required = true;
    options.text("-b,--device", "NAME", device_, "The device to test. Default: cpu");
    declare_plugin_option(options, &plugins_);
    options.text("--isa", "NAME", device_options_.isa, "The CPU's instruction set. Default: the best").variable =
        "TREADLE_ISA";
    options.number("-t,--threads", device_options_.threads, {1, 1024}, "CPU threads").variable = "TREADLE_THREADS";
    options.text("-o,--ops", "LIST", selection_.ops, "Op names and whole cases as printed, separated by commas");
    options.value("-p,--params", "REGEX", "Only cases whose parameters hold a match", [this](const std::string& regex) {
      selection_.accepts_params = [pattern = Pattern::regex(regex)](std::string_view params) {
        return pattern.find(params).has_value();
      };
    });
    options.number("--sample", selection_.sample, {1}, "Only every Nth case of each op");
    options.number("--seed", seed_, {}, "Chooses the inputs. Default: 1");
    options.flag("--eager", eager_, "perf: time eager calls, and not replays");
    options.number("--seconds", seconds_, {0, 3600}, "perf: the time to spend on each case. Default: 0.25");
    options.choice("--output", {"console", "csv", "sql"}, output_, "The form of the report");
    declare_strict(options, strict_);
    options.text("--case", "CASE", case_, "test, perf: one node, as --model or --strict printed it");
    options.text("--model", "MODEL", model_, "test, perf: the nodes of this model, in place of the cases");
    options.number("--tokens", tokens_, {1, kLongestStep}, "With --model: its prompt. Default: 13, and 128 for perf");
    options.number("-c,--context", memory_.context, {1}, "With --model: the size of its cache. Default: the least");
    options.parsed("--quantize", "TYPE", memory_.weight_type, parse_weight_type, "With --model: convert its weights");
    options.parsed("--kv-type", "TYPE", kv_type_, parse_kv_type, "With --model: f16 (the default), f32, bf16 or q8_0");
    options.flag("--no-fuse", no_fuse_, "With --model: turn off fusion");
  }

  int run() override {
    require_usable();
    if (mode_ == "list") {
      write_output(plugin::list_ops());
      return 0;
    }
    const Mode mode = conformance::parse_mode(mode_);
    const std::string repeat = repeat_command() + (model_ || case_ ? " --case" : " -o");
    conformance::RunOptions options = {seed_, format(), repeat, write_output, mode, {eager_}};
    if (seconds_) options.timing.seconds = *seconds_;

    Device& device = open_checked(device_, device_options_, strict_);
    if (model_ && mode == Mode::perf) {
      profile_model(model_run(kTimedTokens), device, options);
      return 0;
    }
    const conformance::Summary summary = examine(device, options);
    if (summary.failed > 0) fail<DeviceError>("ops {} failed on {}: {}", mode_, device_, to_string(summary));
    // That a device takes none of the cases is an answer too, but not a test of it.
    if (!summary.succeeded() && mode != Mode::support) {
      fail<UnsupportedError>("nothing was checked: {}", to_string(summary));
    }
    return 0;
  }

 private:
  void require_usable() const {
    const auto refuse_if = [](bool is_wrong, const char* message) {
      if (is_wrong) throw UsageError(message);
    };
    const bool has_nodes = model_ || case_;
    const bool has_filter = !selection_.ops.empty() || selection_.accepts_params;
    const bool is_perf = mode_ == "perf";
    refuse_if(mode_ == "list" &&
                  (device_ != "cpu" || has_filter || selection_.sample > 1 || seed_ != 1 || output_ != "console"),
              "list describes all ops in one form, so -b, -o, -p, --sample, --seed and --output do not go with it");
    refuse_if(!is_perf && (eager_ || seconds_), "--eager and --seconds are only for perf");
    refuse_if(is_perf && strict_, "perf would time the checks of --strict or TREADLE_STRICT");
    refuse_if(model_ && case_, "give --model or --case, and not both");
    refuse_if(has_nodes && mode_ != "test" && !is_perf, "--model and --case are only for test and perf");
    refuse_if(has_nodes && has_filter,
              "-o and -p choose among the harness's own cases, so they do not go with --model or --case");
    refuse_if(selection_.sample > 1 && (case_ || (model_ && is_perf)),
              "--sample does not go with --case, or with perf --model");
    refuse_if(model_ && eager_, "a model's nodes are timed in its plans, so --eager does not go with --model");
    refuse_if(!model_ && (tokens_ || memory_.context || memory_.weight_type || kv_type_ || no_fuse_),
              "--tokens, --context, --quantize, --kv-type and --no-fuse need --model");
    // No other device looks at the name.
    if (!device_options_.isa.empty()) open_device("cpu", device_options_);
  }

  conformance::Summary examine(Device& device, const conformance::RunOptions& options) const {
    if (model_) return test_model(model_run(kTestedTokens), device, options);
    if (case_) return run_node_case(*case_, device, options);
    return run_tests(conformance::select(conformance::cases_for(options.mode), selection_), device, options);
  }

  conformance::ModelRun model_run(std::int64_t usual_tokens) const {
    const auto load = [=, this](Device& device, Device& fallback) {
      const Checkpoint checkpoint(fetch_model(*model_, ModelFiles::all));
      Devices devices(device);
      devices.host = &fallback;
      EngineOptions engine{.memory = memory_, .execution = no_fuse_ ? Execution::unfused : Execution::fused};
      if (kv_type_) engine.memory.kv_type = *kv_type_;
      const std::int64_t room = std::max<std::int64_t>(memory_.context.value_or(checkpoint.config().context) - 1, 1);
      return trial_steps(checkpoint, devices, engine, tokens_.value_or(std::min(usual_tokens, room)), seed_);
    };
    std::string repeat = fmt::format("{} --model {}", repeat_command(), shell_word(*model_));
    if (tokens_) repeat += fmt::format(" --tokens {}", *tokens_);
    if (memory_.context) repeat += fmt::format(" -c {}", *memory_.context);
    if (memory_.weight_type) repeat += fmt::format(" --quantize {}", name(*memory_.weight_type));
    if (kv_type_) repeat += fmt::format(" --kv-type {}", name(*kv_type_));
    return {load, &open_device("cpu", device_options_), repeat + (no_fuse_ ? " --no-fuse" : ""), selection_.sample};
  }

  OutputFormat format() const {
    if (output_ == "csv") return OutputFormat::csv;
    return output_ == "sql" ? OutputFormat::sql : OutputFormat::console;
  }

  std::string repeat_command() const {
    std::string command = fmt::format("treadle ops {} -b {}{}", mode_, device_, eager_ ? " --eager" : "");
    command += plugins_;
    if (!device_options_.isa.empty()) command += " --isa " + device_options_.isa;
    if (device_options_.threads > 0) command += fmt::format(" -t {}", device_options_.threads);
    return command + fmt::format("{} --seed {}", strict_ ? " --strict" : "", seed_);
  }

  std::string mode_;
  std::string device_ = "cpu";
  std::string plugins_;
  DeviceOptions device_options_;
  conformance::Selection selection_;
  std::uint64_t seed_ = 1;
  bool eager_ = false;
  std::optional<float> seconds_;
  std::string output_ = "console";
  bool strict_ = false;
  std::optional<std::string> case_;

  std::optional<std::string> model_;
  std::optional<std::int64_t> tokens_;
  MemoryOptions memory_;
  std::optional<DType> kv_type_;
  bool no_fuse_ = false;
};

}  // namespace

std::unique_ptr<Command> make_ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace treadle::cli
