#include <optional>
#include <string>

#include "backends/plugin/vocabulary.h"
#include "base/fail.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/plugin_option.h"
#include "conformance/harness.h"
#include "conformance/selection.h"
#include "text/tokenizer/pattern.h"

namespace treadle::cli {
namespace {

using conformance::Mode;
using conformance::OutputFormat;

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
  }

  int run() override {
    if (mode_ == "list") {
      write_output(plugin::list_ops());
      return 0;
    }
    const Mode mode = conformance::parse_mode(mode_);
    if (mode != Mode::perf && (eager_ || seconds_)) fail<UsageError>("--eager and --seconds are only for perf");
    conformance::RunOptions options = {seed_, format(), repeat_command(), write_output, mode, {eager_}};
    if (seconds_) options.timing.seconds = *seconds_;

    const conformance::Cases cases = conformance::select(conformance::cases_for(mode), selection_);
    const conformance::Summary summary = run_tests(cases, open_device(device_, device_options_), options);
    if (summary.failed > 0) fail<DeviceError>("ops {} failed on {}: {}", mode_, device_, to_string(summary));
    // That a device takes none of the cases is an answer too, but not a test of it.
    if (!summary.succeeded() && mode != Mode::support) {
      fail<UnsupportedError>("nothing was checked: {}", to_string(summary));
    }
    return 0;
  }

 private:
  OutputFormat format() const {
    if (output_ == "csv") return OutputFormat::csv;
    return output_ == "sql" ? OutputFormat::sql : OutputFormat::console;
  }

  std::string repeat_command() const {
    std::string command = fmt::format("treadle ops {} -b {}{}", mode_, device_, eager_ ? " --eager" : "");
    command += plugins_;
    if (!device_options_.isa.empty()) command += " --isa " + device_options_.isa;
    if (device_options_.threads > 0) command += fmt::format(" -t {}", device_options_.threads);
    return command + fmt::format(" --seed {} -o", seed_);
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
};

}  // namespace

std::unique_ptr<Command> make_ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace treadle::cli
